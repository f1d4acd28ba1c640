"""Several loops as one machine, judged on the true plant."""

import csv
from dataclasses import replace

import control as ct
import faults
import numpy as np
import pytest
import tomlkit
from kinds import column, load, sampled
from machines import FRAGILE
from tune_machines import spec

import gainsafe as gs
from benchmarks.other_machines import DirectDriveArm, crossed, independent
from benchmarks.whole_machines import tune
from gainsafe.controllers import Multivariable
from gainsafe.demos.flying import position_loops
from gainsafe.metrics import measure
from gainsafe.plants import quadrotor
from gainsafe.strategies.plant.advice import helpful_test

MACHINES = {machine.name: machine for machine in load()}


def after(machine, trials, **keys):
    study, rng = gs.Study.create(spec(machine) | keys), np.random.default_rng(1)
    for _ in range(trials):
        trial = study.ask()
        study.tell(trial, log=machine.run(trial.params, rng))
    return study


def notes(study):
    return " ".join(study.model().propose().notes)


@pytest.mark.parametrize("name", ["jacket 1", "column 1", "balancer 1"])
def test_cascades_coupled_loops_and_a_shared_input_are_tuned_in_four_trials(name):
    outcome = tune(MACHINES[name], seed=0, trials=4)
    assert not np.any([verdict[:2] for verdict in outcome.verdicts])
    assert max(verdict[2] for verdict in outcome.verdicts) > 0.8


def test_the_first_step_on_a_servo_allows_for_a_coupling_that_its_move_hides():
    assert not np.any([verdict[:2] for verdict in tune(MACHINES["servo 1"], seed=0, trials=2).verdicts])


def test_a_servo_is_tuned_from_csv_logs_through_the_command(cli, tmp_path):
    servo, rng = MACHINES["servo 1"], np.random.default_rng(0)
    path, log, page = (tmp_path / name for name in ("servo.toml", "run.csv", "report.html"))
    path.write_text(tomlkit.dumps(spec(servo)))
    for _ in range(4):
        gains = cli("ask", path, "--json").json["params"]
        assert servo.judge(gains)[:2] == (False, False)
        run = servo.run(gains, rng)
        np.savetxt(log, np.transpose([*run.values()]), delimiter=",", header=",".join(run), comments="")
        assert cli("tell", path, log).code == 0
    best = cli("best", path, "--json").json
    assert servo.judge(best["params"])[2] > 0.75 and best["risk_bound"] < 0.05
    assert all(best["params"][name] != start for name, start in servo.start.items())
    assert cli("report", path, "--out", page).code == 0
    assert all(loop.input in page.read_text() for loop in servo.loops)


@pytest.mark.parametrize("case", ["opposite_steps", "anti_windup_not_stated", "converged_at_the_start"])
def test_what_no_log_has_shown_is_not_trusted(case):
    assert faults.CASES[case]() is None


def test_a_quiet_resonance_is_never_made_unstable():
    assert faults.quiet_resonance(modes=(450,)) is None


def test_steps_that_moved_together_call_for_steps_in_turn():
    zones = column([[1, 0.5], [0.5, 1]], [[20] * 2] * 2, [[6] * 2] * 2, 0.5, 0.003)
    step, start = 1.0 * (np.arange(500) >= 20), {"kp": 0.8, "ki": 0.04}
    zones = replace(
        zones,
        start={f"loop{k}_{term}": x for k in (1, 2) for term, x in start.items()},
        script=lambda rng: {"sp1": step, "sp2": -step},
    )
    study = after(zones, 1)
    advice = helpful_test(study.model().machine, 4 * study.space.start)
    assert "one at a time" in advice.note
    assert len({np.flatnonzero(np.diff(advice.test.signals[name]))[0] for name in ("sp1", "sp2")}) == 2


def ringing_shaft():
    a = [[0, 1, 0], [-(300.0**2), -3, 300.0**2], [0, 0, -2]]
    return sampled(a, [[0], [0], [2]], [[0]] * 3, 0.002, 0)[:2], 1.0 * (np.arange(1500) >= 50)


def test_a_hidden_resonance_one_step_from_instability_holds_that_step_back():
    (shaft, step), study = ringing_shaft(), faults.study({"dt": 0.002}, 0.55, 1.1)
    start = study.ask()
    study.tell(start, log=faults.run(start.params, step, shaft, dt=0.002, noise=0.02, seed=1))
    assert faults.peak(study.ask().params, shaft, 0.002) < FRAGILE


@pytest.mark.parametrize("first_seed", [1, 30])
def test_a_resonance_under_the_noise_is_found_before_it_is_excited(first_seed):
    """With the seeds from 1, the noise happens to cancel much of the ringing."""
    (shaft, step), study = ringing_shaft(), faults.study({"dt": 0.002}, 0.3, 0.6)
    for seed in range(first_seed, first_seed + 4):
        trial = study.ask()
        assert np.isfinite(faults.peak(trial.params, shaft, 0.002))
        study.tell(trial, log=faults.run(trial.params, step, shaft, dt=0.002, noise=0.01, seed=seed))
    (pole,) = study.model().machine.subsystems[0].posterior.mean.basis.poles
    assert np.angle(pole) / 0.002 == pytest.approx(300, rel=0.02)


def test_a_mode_that_cannot_be_ruled_out_calls_for_a_chirp():
    study = after(MACHINES["servo 3"], 1)
    machine = study.model().machine
    advice = helpful_test(machine, 4 * study.space.start)
    assert "chirp" in advice.note and len(advice.test.time) > len(machine.subsystems[0].reference.time)


def test_a_search_that_doubt_holds_back_asks_for_a_better_test():
    trial = after(MACHINES["balancer 4"], 2).ask()
    assert trial.test is not None and any("too much doubt" in note for note in trial.notes)


def test_a_tuned_notch_stays_on_the_mode_that_it_hides():
    mode, dt, rng = 2 * np.pi * 40, 0.002, np.random.default_rng(0)
    shaft = ct.c2d(ct.tf(10, [1, 10]) * ct.tf(mode**2, [1, 0.01 * mode, mode**2]), dt)

    def controller(p):
        w = 2 * np.pi * p["notch"]
        notch = ct.c2d(ct.tf([1, 0, w**2], [1, 2 * w, w**2]), dt, "tustin", prewarp_frequency=w)
        return ct.tf([p["kp"] + p["ki"] * dt, -p["kp"]], [1, -1], dt) * notch

    ranges = {"kp": (1, 0.1, 30), "ki": (8, 1, 300), "notch": (40, 10, 200)}
    study = gs.Study.create(
        {
            "minimize": "iae",
            "parameters": {k: dict(zip(("start", "low", "high"), x, strict=True)) for k, x in ranges.items()},
            "loops": [{"pid": {"dt": dt, "filters": [{"on": "command", "notch": "notch", "q": 0.5}]}}],
        }
    )
    time, step = dt * np.arange(800), 1.0 * (np.arange(800) >= 30)
    for _ in range(4):
        trial, noise = study.ask(), rng.normal(0, 0.005, len(time))
        law = controller(trial.params)
        assert abs(ct.feedback(shaft * law).poles()).max() < 1
        input = ct.forced_response(ct.feedback(law, shaft), time, step - noise).outputs
        output = ct.forced_response(shaft, time, input).outputs + noise
        study.tell(trial, log={"time": time, "setpoint": step, "output": output, "input": input})
    assert study.best().metrics["iae"] < 0.7 * study.trials[0].metrics["iae"]


def test_a_pairing_that_cannot_work_is_named():
    assert "relative gain" in notes(after(crossed(), 1))
    assert "relative gain" not in notes(after(MACHINES["column 1"], 1))


def test_loops_that_the_logs_show_apart_are_modelled_apart():
    assert len(after(independent(3), 1).model().couplings()) == 3
    assert len(after(MACHINES["column 1"], 1).model().couplings()) == 1


def test_a_multivariable_controller_is_tuned_like_the_loops_that_it_spells_out():
    machine = MACHINES["column 1"]
    loops = [{key: x for key, x in loop.items() if key != "pid"} for loop in spec(machine)["loops"]]

    def two_pis(p):
        errors = np.array([[1, 0, -1, 0], [0, 1, 0, -1]])
        kp, ki = (np.diag([p[f"{x['name']}_{term}"] for x in loops]) for term in ("kp", "ki"))
        return ct.ss(np.eye(2), errors, ki * machine.dt, (kp + ki * machine.dt) @ errors, machine.dt)

    reads = [loop[key] for key in ("setpoint", "output") for loop in loops]
    joint = Multivariable(two_pis, reads=reads, writes=[loop["input"] for loop in loops])
    trial = after(machine, 1, loops=loops, controller=joint).ask()
    unsafe, fragile, progress = machine.judge(trial.params)
    assert trial.origin == "plant" and not (unsafe or fragile) and progress > 0.5


def test_set_point_feedforward_is_tuned():
    lag, step, rng = faults.lags(), faults.STEP, np.random.default_rng(0)
    shaft = ct.ss(*lag, np.eye(1, len(lag[0])), 0, 1.0)
    law, time = ct.tf([0.32, -0.3], [1, -1], 1.0), np.arange(len(step), dtype=float)

    def log(forward):
        noise = rng.normal(0, 0.003, len(time))
        driven = ct.forced_response(law, time, step - noise).outputs + forward * step
        input = ct.forced_response(ct.feedback(ct.tf(1, 1, 1.0), shaft * law), time, driven).outputs
        output = ct.forced_response(shaft, time, input).outputs + noise
        return {"time": time, "setpoint": step, "output": output, "input": input}

    pid = {"dt": 1.0, "kp": 0.3, "ki": 0.02, "feedforward": "kf"}
    keys = {"minimize": "iae", "parameters": {"kf": {"start": 0.1, "low": 0.01, "high": 3}}}
    study = gs.Study.create(keys | {"loops": [{"pid": pid}]})
    for _ in range(3):
        trial = study.ask()
        study.tell(trial, log=log(trial.params["kf"]))
    least = min(abs(step - log(x)["output"]).sum() for x in np.linspace(0.1, 1, 10))
    assert study.best().origin == "plant" and study.best().metrics["iae"] < 1.05 * least


def test_fresh_draws_bound_the_risk():
    study = after(MACHINES["column 1"], 2)
    model, start = study.model(), study.space.start
    gentle, wild = model.verify(start[None]), model.verify(30 * start[None])
    assert (gentle.failures, gentle.risk_bound < 0.01, wild.risk_bound > 0.9) == (0, True, True)


def test_an_arm_whose_joints_step_together_stays_robust():
    pytest.importorskip("mujoco")
    arm, rng = DirectDriveArm(), np.random.default_rng(0)
    study = gs.Study.create(arm.spec())
    for _ in range(3):
        trial = study.ask()
        assert arm.peak(trial.params) < 1.2 * FRAGILE
        study.tell(trial, log=arm.run(trial.params, rng))
    assert study.best().number > 1


@pytest.mark.parametrize("seed", range(3))
def test_joints_that_only_stepped_together_leave_the_true_robustness_within_the_interval(seed):
    pytest.importorskip("mujoco")
    arm = DirectDriveArm()
    study = gs.Study.create(arm.spec())
    study.add(arm.START, log=arm.run(arm.START, np.random.default_rng(seed)))
    trial = study.ask()
    assert arm.peak(trial.params) < trial.predicted["peak_sensitivity"].high


def test_one_real_flight_with_no_input_gives_no_trust_in_gains_that_rang(real_logs):
    folder = real_logs / "crazyflie"
    with (folder / "gains.csv").open() as file:
        rows = {row["log"]: row for row in csv.DictReader(file)}
    gains = {log: {k: float(row[k]) for k in ("position_gain", "velocity_gain")} for log, row in rows.items()}
    pid = {"kp": "position_gain", "kd": "velocity_gain", "derivative_on": "error"}
    study = gs.Study.create(
        {
            "minimize": "rms_error",
            "parameters": {k: {"start": x, "low": 1, "high": 60} for k, x in gains["flight47.csv"].items()},
            "loops": [{"setpoint": "x_ref", "output": "x", "pid": pid}],
        }
    )
    study.add(gains["flight47.csv"], log=folder / "flight47.csv")
    proposed = study.ask().params
    assert proposed["velocity_gain"] > proposed["position_gain"] / 4
    assert study.predict(gains["flight45.csv"])["peak_sensitivity"].high > FRAGILE


def flown(trials):
    mission = quadrotor.Mission(quadrotor.step(x=1, y=1, z=1, apart=3, duration=20), sensor_noise=0.001)
    study = gs.Study.create(position_loops("xyz") | {"minimize": "iae"})
    for k in range(trials):
        trial = study.ask()
        study.tell(trial, log=quadrotor.fly(trial.params, mission, seed=[3, k]).columns())
    return study, mission


@pytest.fixture(scope="module")
def three_flights():
    return flown(3)[0]


def test_a_mode_too_slow_for_any_log_does_not_make_the_safe_trials_unstable(three_flights):
    assert min(one.plausible for one in three_flights.model().machine.subsystems) > 0.8


def test_axes_that_hardly_interact_are_not_shown_to(three_flights):
    model = three_flights.model()
    loops = model.diagnose(three_flights.trials[0].params)
    assert max(abs(x.mean).max() for loop in loops for x in loop.steps.crossed.values()) < 0.1
    for coupling in (x for x in model.couplings() if x.relative_gains):
        means = np.array([row.mean for row in coupling.relative_gains])
        assert abs(means - np.eye(len(means))).max() < 0.2


def test_a_load_does_not_stand_in_for_a_double_integrator():
    """In this log a load soon after the step, on a stable plant, fits about as well as the truth."""
    study, mission = flown(1)
    undamped = study.trials[0].params | {"x_kd": 0.5}
    truth = measure(quadrotor.fly(undamped, mission).loops["x"]).metrics["overshoot"]
    assert study.predict(undamped)["x.overshoot"].mean == pytest.approx(truth, rel=0.2)
