import json
import math
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import gainsafe as gs
from gainsafe.certification import Certificate, ClosedLoop, Prior, learn, recheck
from gainsafe.certification.rollouts import check, pilot

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def certificate(integrator):
    return gs.certify(integrator, suggestions=0)


def test_the_true_risk_is_within_the_certified_one(certificate):
    gain = certificate.parameters["gain"]
    assert certificate.certified and certificate.rollouts.fresh and certificate.rollouts.failures == 0
    assert 1e-12 < 2 * norm.sf(0.1 * gain / 0.1) < certificate.risk <= 0.01
    assert (1 - certificate.risk) ** certificate.rollouts.count <= 1e-9
    assert "25 Hz" in str(certificate)


def test_the_sampled_loop_matches_its_closed_form(integrator):
    loop = ClosedLoop(integrator)
    trace = loop.simulate([5.0], lambda state, control: control + 0.2)
    assert trace.state[:, 0] == pytest.approx(0.2 / 5 * (1 - (1 - 5 / 25) ** np.arange(100)))
    assert loop.controller([5.0])(0, [0.02]) == pytest.approx([-0.1])


def test_sensor_noise_reaches_the_controller_alone(integrator):
    loop = ClosedLoop(replace(integrator, sensor_noise=0.01, horizon=40))
    trace = loop.simulate([5.0], lambda state, control: control)
    assert np.std(-trace.input / 5 - trace.state) == pytest.approx(0.01, rel=0.1)
    assert np.diff(trace.state[:, 0]) == pytest.approx(trace.input[:-1, 0] / 25)


def test_the_gain_is_near_the_lowest_that_passes(certificate):
    """Half of all checks pass at the gain for which one rollout in 2,975 fails."""
    lowest = norm.isf(math.log(2) / 2062 / 2) / 0.99
    assert 0.9 * lowest < certificate.parameters["gain"] < 1.5 * lowest


def test_a_delay_of_part_of_a_sample_matches_its_recurrence(integrator):
    trace = ClosedLoop(replace(integrator, delay=2.25 / 25)).simulate([5.0], lambda x, u: u + 0.2)
    x = [0.0] * 4
    for _ in range(99):
        x.append(x[-1] + (0.2 - 5 * (0.75 * x[-3] + 0.25 * x[-4])) / 25)
    assert trace.state[:, 0] == pytest.approx(x[3:])


def test_a_delay_that_no_gain_survives_is_refused(certificate, integrator):
    late = replace(integrator, delay=0.4)
    assert not recheck(certificate, late, seed=0).certified
    assert "The delay" in gs.certify(late, suggestions=0).statement


def test_the_noise_of_a_log_is_the_default(integrator):
    problem = replace(integrator, dynamics=replace(integrator.dynamics, sensor_noise=np.array([0.01])))
    assert problem.conditions.sensor_noise == [0.01]
    assert replace(problem, sensor_noise=0).conditions.sensor_noise == 0


def test_a_certificate_saves_is_rechecked_and_starts_a_study(certificate, integrator, tmp_path):
    certificate.save(tmp_path / "c.json")
    loaded = Certificate.load(tmp_path / "c.json")
    assert loaded == certificate
    again = recheck(loaded, integrator, seed=0)
    assert again.certified and again.rollouts.largest_error != certificate.rollouts.largest_error
    study = gs.Study.create({"minimize": "iae", "parameters": loaded.study_parameters()})
    assert study.ask().params == certificate.parameters


def test_a_certificate_of_the_first_release_loads(certificate, tmp_path):
    stored = certificate.as_dict()
    del stored["controller_outputs"], stored["conditions"]["delay"]
    (tmp_path / "c.json").write_text(json.dumps(stored))
    assert Certificate.load(tmp_path / "c.json") == replace(certificate, controller_outputs=None)


def test_a_recheck_counts_the_failures_of_a_lower_gain(certificate, integrator):
    found = recheck(replace(certificate, parameters={"gain": 2.0}), integrator, seed=0)
    assert (found.certified, found.risk) == (False, 1)
    assert found.rollouts.failures / found.rollouts.count == pytest.approx(2 * norm.sf(0.99 * 2), abs=0.015)
    with pytest.raises(gs.GainsafeError, match="known to be safe"):
        found.study_parameters()


def test_the_papers_certificate_says_what_it_bounds(integrator):
    found = gs.certify(integrator, guarantee="lyapunov_decrease_share", method="classic", suggestions=0)
    share = np.mean(norm.sf(found.theta[0] * np.linspace(0.1, 1, 1000) / 0.1))
    assert found.certified and share < found.risk <= 0.01 and found.rollouts is None
    assert "does not bound the tracking error" in found.statement
    with pytest.raises(gs.GainsafeError, match="does not bound"):
        found.study_parameters()


def test_input_limits_that_cannot_hold_the_bound_are_named(integrator, tmp_path):
    found = gs.certify(replace(integrator, input_limits=[(-0.1, math.inf)]), suggestions=0)
    assert (found.certified, found.risk) == (False, 1) and "input limits" in found.statement
    found.save(tmp_path / "c.json")
    assert Certificate.load(tmp_path / "c.json") == found


def test_leaving_the_box_is_a_failure(certificate, integrator):
    found = recheck(certificate, replace(integrator, box=[(-0.03, 1)]), seed=0)
    assert not found.certified and "left the box" in found.statement


def test_an_overconfident_model_certifies_nothing(integrator):
    rng, known = np.random.default_rng(0), integrator.dynamics
    dynamics = learn(
        known.prior, rng.random(200), np.zeros(200), rng.normal(0, 1, 200), fit=type(known.error)
    )
    found = gs.certify(replace(integrator, dynamics=dynamics), suggestions=0)
    assert not found.certified and "overconfident" in found.statement


def test_a_stiff_plant_gets_a_finer_step(integrator):
    prior = Prior(drift=lambda x: -200 * x, input_matrix=jnp.ones_like)
    dynamics = learn(prior, np.zeros(20), np.zeros(20), np.zeros(20), fit=type(integrator.dynamics.error))
    law = replace(integrator.law, control=lambda theta, point: -theta * point.error)
    loop = ClosedLoop(replace(integrator, dynamics=dynamics, law=law, initial_error=0.05))
    assert pilot(loop, np.ones(1), 0, loop.substeps).passed
    marginal = check(loop, np.ones(1), 0, 10, substeps=3)  # the midpoint rule is unstable below four
    assert not marginal.passed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"error_bound": 0}, "error_bound is 0"),
        ({"initial_error": 0.2}, "below the error bound"),
        ({"delay": -0.01}, "delay is -0.01"),
        ({"horizon": 1e6}, "50,000"),
        ({"box": [(1, -1)]}, "low below high"),
        ({"input_limits": (-1, 1)}, "list of 1"),
        ({"error_weights": [1, 2]}, "each of 1 states"),
        ({"reference": lambda t: t}, "within the box"),
        ({"reference": math.sin}, "jax.numpy"),
    ],
)
def test_bad_problems(integrator, changes, message):
    with pytest.raises(gs.GainsafeError, match=message):
        replace(integrator, **changes)


def test_too_many_rollouts_are_refused(integrator):
    with pytest.raises(gs.GainsafeError, match="250,000"):
        gs.certify(integrator, risk=1e-6)


def test_the_command_certifies_an_ensemble(cli, tmp_path):
    result = cli(
        "certify", EXAMPLES / "certify_ensemble.py", "--risk", 0.2, "--out", tmp_path / "c.json", "--json"
    )
    assert result.json["certified"] and Certificate.load(tmp_path / "c.json").theta == result.json["theta"]
    assert len(result.json["informative_states"]) == 10


@pytest.mark.parametrize(
    ("text", "message"), [("x = 1", "does not set"), ("\n1 / 0", "line 2"), ("problem = 3", "is 3")]
)
def test_the_command_names_a_files_fault(cli, tmp_path, text, message):
    (tmp_path / "p.py").write_text(text)
    result = cli("certify", tmp_path / "p.py")
    assert result.code == 2 and message in result.err and not result.out


def test_the_real_pendulums_log_does_not_show_what_its_torque_does(cli, real_logs):
    result = cli("certify", EXAMPLES / "certify_pendulum.py", real_logs / "pendulum_swing.csv")
    assert result.code == 1 and "Cannot certify" in result.out
    assert "do not show what input 0 does" in " ".join(result.out.split())


def test_the_gain_demo(cli, tmp_path):
    result = cli("demo", "gain", "--out", tmp_path, "--json").json
    assert result["certified"] and result["risk"] <= 0.01 and result["max_error"] <= 0.1
    assert result["theta"][0] < 10 and "Control effort" in Path(result["report"]).read_text(encoding="utf-8")
    # The data end at ±1 and the box at ±1.2, so the model is least sure at the rim.
    wanted = json.loads(Path(result["certificate"]).read_text())["informative_states"]
    assert np.all(np.abs(wanted).max(axis=1) > 1)
