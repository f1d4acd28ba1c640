"""What the fitted model learns of the gains, of damping, and from runs that show too little."""

from dataclasses import replace
from math import log

import numpy as np
import pytest
from scipy.stats import truncnorm

from gainsafe.controllers import Pid
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.errors import StudyError
from gainsafe.space import Parameter, Space
from gainsafe.strategies.base import strategy_named
from gainsafe.strategies.evidence import Evidence, Limit, Observation
from gainsafe.strategies.scores import STRATEGY
from gainsafe.strategies.scores.coordinates import Coordinates


def evidence_of(rig, rows, names=("kp",), limits=()):
    space = Space(tuple(Parameter(name, 1, 0.02, 50) for name in names))
    history = [
        Observation(number, space.params(row), True, rig(*row), origin="scores")
        for number, row in enumerate(np.reshape(rows, (len(rows), -1)), 1)
    ]
    return Evidence(space, "cost", False, limits, tuple(history))


def search(rig, trials, **options):
    """The values of each trial, and the proposal after them."""
    rows = [np.ones(len(options.get("names", "k")))]
    while True:
        evidence = evidence_of(rig, rows, **options)
        proposal = STRATEGY.fit(evidence).propose()
        if len(rows) == trials or proposal.progress != "searching":
            return np.array(rows), proposal
        rows.append(evidence.space.vector(proposal.params))


def test_groups_come_from_the_declared_controllers_and_not_from_names():
    names = ["x_kp", "y_ti", "y_kp", "x_ti", "notch", "lead"]
    space = Space(tuple(Parameter(name, 1, 0, 9) for name in names))
    loops = [Loop(x, f"{x}_ref", x, f"{x}_u", Pid(form="standard", kp=f"{x}_kp", ti=f"{x}_ti")) for x in "xy"]
    assert Coordinates(space, {}, Wiring(tuple(loops))).groups == [[0, 3], [1, 2], [4, 5]]
    assert Coordinates(space, {}, Wiring()).groups == [[0, 1, 2, 3, 4, 5]]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_step_is_long_where_the_gains_act_together_and_short_where_they_do_nothing(sign):
    rows = np.exp(np.random.default_rng(0).uniform(-0.5, 0.5, (14, 3)))
    evidence = evidence_of(lambda a, b, c: {"cost": 1 + log(2 * a * b**sign) ** 2}, rows, names="abc")
    length = STRATEGY.fit(evidence).posterior.step_length
    along, across, idle = length(0.1 * np.array([[1, sign, 0], [1, -sign, 0], [0, 0, 1]]))
    assert along > 1.9 * across > 1.9**2 * idle


@pytest.mark.parametrize("edge", [3.0, 1 / 3])
def test_damping_stops_a_search_that_the_objective_would_lead_over_the_edge(edge):
    def blind(kp):
        return {"cost": kp ** -np.sign(log(edge))}

    def logged(kp):
        return blind(kp) | {"damping": min(0.6 * (1 - log(kp) / log(edge)), 1)}

    assert (np.log(search(blind, 10)[0]) / log(edge)).max() > 1
    rows, last = search(logged, 40)
    assert 0.3 < (np.log(rows) / log(edge)).max() < 0.55  # the damping is 0.35 at 0.42
    assert last.progress == "stalled" and "too little damping" in last.notes[0]
    model = STRATEGY.fit(evidence_of(logged, rows))
    assert model.risk(np.array([[edge]])) > 0.25


def test_a_trial_that_rang_is_not_stepped_from():
    """The objective is best there, and the damping falls no further, as under dry friction."""
    evidence = evidence_of(
        lambda kp: {"cost": 1 / kp, "damping": 0.6 if kp < 2 else 0.12}, [1, 1.3, 1.7, 2.2, 2.5]
    )
    model = STRATEGY.fit(evidence)
    assert model.propose().params["kp"] < 2
    assert model.failure_risk(np.array([[2.5]])) == 0


def test_a_lightly_damped_machine_is_still_tuned():
    rows, _ = search(lambda kp: {"cost": 1 + log(kp / 4) ** 2, "damping": 0.04}, 12)
    assert abs(np.log(rows / 4)).min() < 0.1


def test_converged_is_not_said_while_much_is_left():
    """Only short steps are safe, so each gains little. The best cost is a quarter of the start's."""
    limits = (Limit("load", 10.0, True),)

    def rig(kp):
        return {"cost": 1 + 3 * (log(kp / 9) / log(9)) ** 2, "load": 9.9999 + 1e-3 * np.sin(1e4 * kp)}

    rows, last = search(rig, 40, limits=limits)
    assert last.progress == "stalled" and "more room" in last.notes[-1]
    assert len(np.unique(rows)) == len(rows)


def test_a_lower_bound_can_only_raise_a_prediction():
    evidence, at = evidence_of(lambda kp: {"cost": 1.0, "peak": 2.0}, [0.8, 0.9, 1.0]), np.array([[1.6]])

    def with_bound(value):
        seen = Observation(4, {"kp": 1.6}, False, {"peak": value}, incomplete=frozenset({"peak"}))
        return STRATEGY.fit(replace(evidence, history=(*evidence.history, seen)))

    assert with_bound(0.01).predict(at)["peak"].mean == pytest.approx(2, rel=0.05)
    assert with_bound(9.0).predict(at)["peak"].high > 9  # within one run's noise of the bound

    posterior = STRATEGY.fit(evidence).posterior
    surrogate, point = posterior.surrogate("peak"), posterior.points_of(at)
    (mean,), (sd,) = surrogate.outcome(point)
    exact = truncnorm((surrogate.warp(2.5) - mean) / sd, np.inf, mean, sd)
    after = surrogate.at_least(point[0], 2.5).latent(point)
    assert after.mean[0] == pytest.approx(exact.mean(), abs=0.1 * sd)
    assert after.sd[0] == pytest.approx(exact.std(), abs=0.1 * sd)  # the run's own noise lies between them


def test_what_no_trial_shows_whole_is_not_predicted():
    evidence = evidence_of(lambda kp: {"cost": 1 / kp, "rise": 1.0}, [1.0, 1.2])
    history = tuple(replace(seen, incomplete=frozenset({"cost"})) for seen in evidence.history)
    model = STRATEGY.fit(replace(evidence, history=history))
    assert list(model.predict(np.ones((1, 1)), ["cost", "rise", "peak_sensitivity"])) == ["rise"]
    assert model.propose().params["kp"] > 1.2


def test_the_two_risks_are_apart_and_make_up_the_whole():
    evidence = evidence_of(lambda kp: {"cost": 1 / kp}, [1.0, 1.2, 1.4], limits=(Limit("cost", 1.1, True),))
    model = STRATEGY.fit(replace(evidence, history=(*evidence.history, Observation(4, {"kp": 1.45}, False))))
    values = np.array([[0.8], [1.2], [1.45]])
    limit, failure = model.limit_risk(values), model.failure_risk(values)
    assert ((limit > 0.5).tolist(), (failure > 0.5).tolist()) == ([True, False, False], [False, False, True])
    assert model.risk(values) == pytest.approx(limit + failure - limit * failure)


@pytest.mark.parametrize("name", ["scores", "safeopt"])
def test_nothing_is_proposed_without_a_safe_trial(name):
    evidence = evidence_of(lambda kp: {"cost": 1.0}, [1.0])
    for history in ((), (replace(evidence.history[0], safe=False),)):
        with pytest.raises(StudyError, match="nothing to step from"):
            strategy_named(name).fit(replace(evidence, history=history)).propose()
