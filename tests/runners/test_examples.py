"""The examples, and FMUs that misbehave."""

import runpy
import shlex
import shutil
import zipfile
from pathlib import Path

import control
import numpy as np
import pytest

import gainsafe as gs
from gainsafe.runners import Fmu
from gainsafe.study import load

EXAMPLES = Path(__file__).parents[2] / "examples"
MOTOR = EXAMPLES / "motor_fmu"
NAMES = {"kp": "pi.kp", "ki": "pi.ki"}


def assert_tuned(study, factor):
    assert {str(trial.state) for trial in study.trials} == {"done"}
    assert study.best().metrics["iae"] < study.trials[0].metrics["iae"] / factor


@pytest.mark.parametrize("example", ["serial_heater.py", "tclab_heater.py"])
def test_a_heater_is_tuned_with_no_unsafe_trial(example, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert_tuned(runpy.run_path(EXAMPLES / example)["main"](trials=3), 1.5)


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Compiles motor.fmu, with `statement` put at the top of each step."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(MOTOR, tmp_path, dirs_exist_ok=True)
    script = runpy.run_path(tmp_path / "build.py")

    def compile_with(statement=""):
        Path("motor.c").write_text(
            (MOTOR / "motor.c").read_text().replace("int count", f"{statement} int count")
        )
        return script["build"]()

    compile_with.command = shlex.split(script["__doc__"].strip().splitlines()[-1])
    return compile_with


def test_the_fmu_is_tuned_by_its_documented_command(build, cli):
    build()
    assert cli(*build.command[1:], "--trials", 3, "--value", "target=50").code == 0
    study = load("motor.toml")
    assert_tuned(study, 1.5)
    log, s = study.logs(1)[""], control.tf("s")
    loop = control.feedback((0.02 + 0.15 / s) * 0.05 / (2e-4 * s * (0.04 * s + 2) + 0.05**2))
    np.testing.assert_allclose(
        log.output[25:], 50 * control.step_response(loop, log.time[:-25]).outputs, atol=0.1
    )


def test_an_fmu_that_hangs_times_out_with_the_study_intact(build):
    study = gs.Study.create("motor.toml", "motor.db")
    with pytest.raises(gs.GainsafeError, match="timed out"):
        study.run(
            Fmu(build("for (;;) { extern int pause(void); pause(); }"), names=NAMES), timeout=2, max_faults=1
        )
    assert [str(trial.state) for trial in load("motor.toml").trials] == ["discarded"]


def test_gains_on_which_an_fmu_dies_count_as_unsafe(build):
    study = gs.Study.create(
        {"minimize": "iae", "parameters": {"pi.kp": {"start": 0.02, "low": 0.01, "high": 1}}}
    )
    study.tell(study.ask(), {"iae": 30})
    (trial,) = study.run(Fmu(build("if (v[KP] != 0.02) _Exit(70);")), trials=2).trials
    assert trial.state == "aborted" and "code 70" in trial.notes[-1]


def test_an_fmu_is_checked_before_any_trial(build):
    path, study = build(), gs.Study.create("motor.toml")
    for options, message in [
        ({}, "no variable 'kp'.*It offers: pi.kp, pi.ki"),
        ({"names": NAMES | {"ki": "current"}}, "cannot be set"),
        ({"names": NAMES, "dt": 1e-9}, "1,000,000 samples"),
    ]:
        with pytest.raises(gs.GainsafeError, match=message):
            study.run(Fmu(path, **options))
    assert study.trials == []


def repacked(path, old, new):
    """The FMU with this text replaced in its file names and its description."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile("other.fmu", "w") as target:
        for name in source.namelist():
            data = source.read(name)
            data = data.replace(old.encode(), new.encode()) if name.endswith(".xml") else data
            target.writestr(name.replace(old, new), data)
    return "other.fmu"


def test_an_fmu_with_a_fixed_step_runs_at_that_step(build):
    strict = build("if (fabs(span - 0.003) > 1e-9) return fmi2Error;")
    old = 'StepSize="true"/>\n  <DefaultExperiment'
    fixed = repacked(strict, old, old.replace("true", "false") + ' stepSize="0.003"')
    np.testing.assert_allclose(np.diff(Fmu(fixed)({"pi.kp": 0.02})["time"]), 0.003)
    with pytest.raises(gs.GainsafeError, match="steps by 0.003 s"):
        Fmu(fixed, dt=0.004).check({"pi.kp": 0.02})


def test_an_fmu_for_another_platform_is_refused_before_any_trial(build):
    study = gs.Study.create("motor.toml")
    with pytest.raises(gs.GainsafeError, match="no binary for this platform"):
        study.run(Fmu(repacked(build(), "binaries/", "binaries/vax-"), names=NAMES))
    assert study.trials == []


def test_an_fmu_that_ends_its_own_run_is_judged_on_its_log(build):
    ended = """
        fmi2Status fmi2GetBooleanStatus(void *c, int kind, int *over) { *over = 1; return fmi2OK; }
        fmi2Status fmi2GetRealStatus(void *c, int kind, double *time) { *time = 1.803; return fmi2OK; }
    """
    unused = Path("unused.c").read_text().replace("(GetRealStatus", "(A").replace("(GetBooleanStatus", "(B")
    Path("unused.c").write_text(unused + ended)
    path = build("if (time > 1.801) return fmi2Discard;")
    study = gs.Study.create("motor.toml")
    study.run(Fmu(path, names=NAMES), trials=3)
    assert_tuned(study, 1.2)
    assert study.logs(2)[""].time[-1] < 1.9
