import math

import pytest

import gainsafe as gs
from gainsafe.logs.options import Columns, LogOptions
from gainsafe.study.template import commented_spec

KP = {"start": 1, "low": 0.1, "high": 10}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"minimise": "iae"}, "minimise is not a known key. Did you mean 'minimize'"),
        ({"maximize": "score"}, "exactly one objective"),
        ({"parameters": {}}, "parameters"),
        ({"parameters": {"kp": KP | {"hihg": 3}}}, "parameters.kp.hihg .* Did you mean 'high'"),
        ({"parameters": {"kp": {"start": 0}}}, "says nothing of its scale"),
        ({"parameters": {"kp": KP | {"start": 11}}}, r"start \(11\) must lie between"),
        ({"parameters": {"kp": KP | {"start": math.nan}}}, "parameters.kp.start is nan"),
        ({"parameters": {"kp": KP | {"low": 20}}}, "must be below high"),
        ({"parameters": {"kp": KP | {"start": 1.5, "integer": True}}}, "whole number"),
        ({"parameters": {f"p{i}": KP for i in range(101)}}, "at most 100"),
        ({"limits": {"overshoot": {}}}, "sets no bound"),
        ({"limits": {"overshoot": {"min": 5, "max": 2}}}, "nothing could keep it"),
        ({"limits": {"peak_sensitivity": {"max": 1.6}}}, "Declare the controller"),
        ({"limits": {"overshoot": 25}}, "limits.overshoot is 25. Give a table"),
        ({"max_factor": 1}, "max_factor is 1"),
        ({"strategy": "plant"}, "needs the controller"),
        ({"safeopt": {"beta": 3}}, "no effect without"),
        ({"log": {"dt": 1, "time": "t"}}, "Keep one"),
        ({"loops": [{"pid": {"filter_tim": 1}}]}, "loops.1.pid.filter_tim .* Did you mean 'filter_time'"),
        ({"loops": [{"pid": {"kp": "gain"}}]}, "gain"),
        ({"loops": [{}, {}]}, "a name of its own"),
        ({"context": {"kp": {"low": 0, "high": 1}}}, "both a parameter and a condition"),
    ],
)
def test_a_wrong_spec_is_refused_by_name_and_leaves_no_file(spec, tmp_path, edit, message):
    with pytest.raises(gs.GainsafeError, match=message):
        gs.Study.create(spec | edit, tmp_path / "study.db")
    assert not list(tmp_path.iterdir())


def test_the_default_strategy_follows_the_declared_controllers(spec):
    assert gs.Spec(**spec).strategy_name == "scores"
    assert gs.Spec(**spec, loops=[{"pid": {}}]).strategy_name == "plant"
    assert gs.Spec(**spec, loops=[{"name": "x", "pid": {}}, {"name": "y"}]).strategy_name == "scores"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_template_is_a_valid_spec_whatever_the_column_names(tmp_path, encoding):
    columns = Columns('Set "A" \\ °C', 3, None)
    path = tmp_path / "study.toml"
    path.write_text(commented_spec(LogOptions(time="t", time_unit="ms"), columns), encoding=encoding)
    parsed = gs.Spec.read(path)
    (loop,) = parsed.loops
    assert (Columns(loop.setpoint, loop.output, loop.input), parsed.log.time_unit) == (columns, "ms")


@pytest.mark.parametrize(("content", "message"), [(b"minimize = iae", "line 1"), (b"\xff\xfe", "UTF-8")])
def test_a_file_that_is_not_toml_is_named(tmp_path, content, message):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(gs.GainsafeError, match=f"study.toml.*{message}"):
        gs.Spec.read(tmp_path / "study.toml")


def test_dotted_names_need_no_quotes(tmp_path):
    (tmp_path / "study.toml").write_text(
        "[parameters]\npid.kp = {}\n[limits]\na.overshoot = { max = 10 }\na.iae.max_ratio = 2"
    )
    parsed = gs.Spec.read(tmp_path / "study.toml")
    assert (list(parsed.parameters), list(parsed.limits)) == (["pid.kp"], ["a.overshoot", "a.iae"])


def test_a_search_for_the_worst_control_is_questioned(spec):
    with pytest.raises(gs.GainsafeError, match='Did you mean minimize = "iae"'):
        gs.Study.create(spec | {"minimize": None, "maximize": "iae"}).ask()
    own = gs.Study.create(spec | {"minimize": "score", "limits": {}})
    own.tell(own.ask(), {"score": 3})
    assert own.ask().number == 2


def test_a_missing_bound_never_lets_the_cap_reach_further():
    (kp,) = gs.Spec(parameters={"kp": {"start": 2, "low": 0}}).space.parameters
    assert (kp.low, kp.high) == (0.002, 2000)


@pytest.mark.parametrize("pid", [{"dt": 0.1}, {"preset": "klipper"}, {"input_limits": [0, 1]}])
def test_a_written_spec_names_the_input_limits_once(pid):
    assert commented_spec(LogOptions(), Columns(), pid=pid).count("input_limits") == 1
