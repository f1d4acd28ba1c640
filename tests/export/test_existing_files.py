"""Only the tuned values change, and the old file is kept."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gainsafe.export import ExportError, export_gains, files
from gainsafe.export.formats import Address, choose_format
from gainsafe.export.slots import fill

GAINS = {"kp": 0.25, "ki": 2.0, "kd": -0.004}
ROLL = {"kp": "ATC_RAT_RLL_P", "ki": "ATC_RAT_RLL_I", "kd": "ATC_RAT_RLL_D"}
RATE = {"kp": "MC_ROLLRATE_P", "ki": "MC_ROLLRATE_I", "kd": "MC_ROLLRATE_D"}

# Each file with <old|new> where a value must change.
FILES = {
    "copter.param": (
        ROLL,
        "#NOTE: ATC_RAT_RLL_P,1 \udce9t\udce9\r\nATC_RAT_RLL_D,<0.0036|-0.004>\r\nATC_RAT_RLL_D_FF,0\r\n"
        "ATC_RAT_RLL_I,<0.135|2.0>  # by hand\r\nATC_RAT_RLL_IMAX,0.5\r\nATC_RAT_RLL_P,<1.35E-01|0.25>",
    ),
    "mav.parm": (
        ROLL,
        "\ufeffATC_RAT_RLL_P    <0.1|0.25> @READONLY\nATC_RAT_RLL_I <1|2>\nATC_RAT_RLL_D=<0.1|-0.004>\n",
    ),
    "quad.params": (
        RATE,
        "# Vehicle-Id Component-Id Name Value Type\n"
        "3\t1\tMC_AIRMODE\t0\t6\n3\t1\tMC_ROLLRATE_D\t<0.003|-0.004>\t9\n"
        "3\t1\tMC_ROLLRATE_I\t<0.200000002980232239|2.0>\t9\n3\t1\tMC_ROLLRATE_P\t<0.15|0.25>\t9\n",
    ),
    "config.h": (
        {"ki": "MOTOR_KI"},
        "// #define KP 9\n/* kd = 3; */\n#define KP <1.5|0.25>f /* V/rpm */\n"
        "#define KP_MAX 40\r\n#define MOTOR_KI (<.5|2.0>)\r\n"
        'const char *help = "kd = 1;";\nstatic const float kd = <2e-3|-0.004>F;\n'
        "int f(void) { return kd == 1; }\n",
    ),
    "heater.ino": ({}, "int pin = 3;\n#define N 3\ndouble Kp=<2|0.25>, Ki=<5|2>, Kd=<1|-0.004>;\n"),
    "pid.c": ({}, "struct pid motor = {.kp = <1.0|0.25>f, .ki = <0.1|2.0>f, .kd = <0.0|-0.004>f};\n"),
    "controllers.yaml": (
        {"kp": "joint1.p", "ki": "arm.gains.joint1.i", "kd": "damping.1"},
        "# Réglé à la main 🙂\r\n/arm:\r\n  ros__parameters:\r\n    label: '1.0'\r\n    gains:\r\n"
        "      joint1: {p: <100.0|0.25>, i: <1e-2|2.0>}  # shoulder\r\n      joint2: {p: 100.0, i: 0.01}\r\n"
        "    damping: [0.1, <0.2|-0.004>]\r\nwrist:\r\n  ros__parameters:\r\n    gains.joint1.i: 5.0\r\n",
    ),
    "rig.json": (
        {},
        '\ufeff{\n\t"note": "\\"kp\\": 1", "rates": [1e3, -2, NaN],\n'
        '\t"pid": {"kp":<1.0|0.25>, "ki": <1|2>, "kd": <-1E-2|-0.004>}}',
    ),
}


def versions(marked):
    old = new = ""
    for piece in marked.split("<"):
        before, bar, rest = piece.partition("|")
        after, _, tail = rest.partition(">")
        old, new = old + before + tail, new + (after + tail if bar else before)
    return old.encode(errors="surrogateescape"), new.encode(errors="surrogateescape")


@pytest.mark.parametrize("name", FILES)
def test_exactly_the_three_gains_change_and_the_old_file_is_kept(tuned, tmp_path, name):
    names, marked = FILES[name]
    old, new = versions(marked)
    path = tmp_path / name
    path.write_bytes(old)
    study = tuned(GAINS)

    preview = export_gains(study, path, names=names, dry_run=True)
    assert (path.read_bytes(), preview.backup) == (old, None)
    export = export_gains(study, path, names=names)
    assert (path.read_bytes(), export.backup.read_bytes()) == (new, old)
    assert sorted(change.new for change in export.changes) == sorted(GAINS.values())
    assert "0.25" in export.difference and export.difference == preview.difference
    assert export_gains(study, path, names=names).backup is None


def test_every_earlier_version_is_kept_and_a_link_stays_a_link(tuned, tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.write_text('{"kp": 7.5}')
    real.chmod(0o640)
    link.symlink_to(real)
    study = tuned({"kp": 2.5})
    backups = [export_gains(study, link).backup, export_gains(study, link, trial=1).backup]
    assert [json.loads(path.read_text())["kp"] for path in (*backups, real)] == [7.5, 2.5, 1.0]
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["gains.h", "gains.yaml"])
def test_our_own_banner_follows_the_values(tuned, tmp_path, name):
    study, path = tuned(GAINS), tmp_path / name
    fresh = export_gains(study, path, dry_run=True).text
    export_gains(study, path, trial=1)
    assert export_gains(study, path).text == fresh


def test_an_empty_file_is_a_new_one_and_a_whole_path_wins(tuned, tmp_path):
    (path := tmp_path / "gains.json").touch()
    study = tuned({"kp": 2.5, "yaw.kp": 3.5})
    assert export_gains(study, path, trial=1).backup is None
    export_gains(study, path)
    assert json.loads(path.read_text()) == {"kp": 2.5, "yaw.kp": 3.5}


def test_a_whole_number_that_becomes_real_is_pointed_out(tuned, tmp_path):
    (path := tmp_path / "node.yaml").write_text("node:\n  ros__parameters:\n    kp: 100\n")
    assert "whole number 100" in export_gains(tuned({"kp": 2.5}), path).notes[-1]
    assert yaml.safe_load(path.read_text())["node"]["ros__parameters"] == {"kp": 2.5}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.h", "#define KP_GAIN 1.0\n", "It holds: KP_GAIN"),
        ("a.h", "#define KP (2 * 3)\nfloat kp = 2 * 3;\n", "no number named"),
        ("a.h", "#ifdef BIG\n#define KP 1.0\n#else\n#define KP 2.0\n#endif\n", "line 2, KP on line 4"),
        ("a.h", "static const uint16_t other = 1, kp = 3;\n", "integer"),
        ("a.h", "#define KP 3u\n", "integer"),
        ("a.h", "#define KP 1.0\n".encode("utf-16").decode("latin-1"), "UTF-16"),
        ("a.params", "1\t1\tKP\t3\t6\n", "integer"),
        ("a.yaml", "a: {kp: 1.0}\nb: {kp: 1.0}\n", "a.kp on line 1, b.kp on line 2"),
        ("a.yaml", "a: &shared 1.0\nkp: *shared\n", "alias"),
        ("a.yaml", "kp: [1.0\n", "not valid YAML"),
        ("a.json", '{"kp": 1.0,}', "not valid JSON"),
        ("a.json", " " * (files.MAX_BYTES + 1), "the most that is edited"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_edited_surely_is_left_alone(tuned, tmp_path, name, text, message):
    (path := tmp_path / name).write_bytes(text.encode("latin-1"))
    with pytest.raises(ExportError, match=message):
        export_gains(tuned({"kp": 2.5}), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == text.encode("latin-1")


@pytest.mark.parametrize("name", ["json", "c", "ros2", "px4", "ardupilot"])
@given(values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=4, max_size=4))
def test_any_value_survives_writing_and_editing(name, values):
    layout = choose_format(name, None)
    text = layout.new_text(
        {"A_P": values[0], "A_PP": values[1], "A_I": values[2]}, Address("node", 1), ["note"]
    )
    edited, _, _ = fill(text, layout.find(text), {"A_P": values[3]})
    assert [float(edited[slot.start : slot.end]) for slot in layout.find(edited)] == [values[3], *values[1:3]]
