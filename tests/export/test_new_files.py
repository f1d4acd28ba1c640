"""Each format is read back by something other than gainsafe."""

import csv
import json
import shutil
import subprocess

import control
import numpy as np
import pytest
import yaml
from pymavlink.mavparm import MAVParmDict

import gainsafe as gs
from gainsafe.export import ExportError, export_gains, export_trials

GAINS = {"kp": 12.345678901234567, "ki": 1.25e-07, "kd": 3.0}
AWKWARD = [
    "=1+1",
    "a \"b\" 'c'",
    "x */ y /* z",
    "p # q: r",
    "one\ntwo\u2028three\r",
    "back\\",
    "yes",
    "1e3",
    "°??/",
]
AWKWARD_NOTE = " ".join(AWKWARD) + "\n#error boom\nATC_RAT_RLL_P,9\n" + "x" * 300 + "\\"


def compiled(folder, names):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    prints = "".join(f'printf("%.17g %d\\n", (double) {n}, (int) sizeof {n});' for n in names)
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "gains.h"\nint main(void) {{ {prints} }}\n')
    subprocess.run(["cc", "-std=c99", "-Wall", "-Werror", "main.c", "-o", "main"], cwd=folder, check=True)
    output = subprocess.run([folder / "main"], capture_output=True, text=True, check=True).stdout
    return [(float(value), int(size)) for value, size in map(str.split, output.splitlines())]


def test_json_holds_every_digit(tuned):
    assert json.loads(export_gains(tuned(GAINS)).text) == GAINS


def test_c_header_compiles_to_the_gains_whatever_the_names_and_notes(tuned, tmp_path):
    gains = GAINS | {name: -2.0 - index for index, name in enumerate(AWKWARD)} | {"taps": 7}
    export = export_gains(tuned(gains, integer=["taps"], note=AWKWARD_NOTE), tmp_path / "gains.h")
    assert list(export.values)[:3] == ["KP", "KI", "KD"]
    assert compiled(tmp_path, export.values) == [(v, 4 if isinstance(v, int) else 8) for v in gains.values()]


def test_ros_file_keeps_reals_real_and_names_text(tuned):
    gains = GAINS | dict.fromkeys(AWKWARD, 2.5) | {"taps": 7}
    text = export_gains(tuned(gains, integer=["taps"], note=AWKWARD_NOTE), format="ros2").text
    read = yaml.safe_load(text)
    assert read == {"/**": {"ros__parameters": gains}}
    assert [type(value) for value in read["/**"]["ros__parameters"].values()] == list(
        map(type, gains.values())
    )


def test_ardupilot_file_loads_in_pymavlink(tuned, tmp_path):
    names = {"kp": "ATC_RAT_RLL_P", "ki": "ATC_RAT_RLL_I", "kd": "ATC_RAT_RLL_D"}
    export = export_gains(tuned(GAINS, note=AWKWARD_NOTE), tmp_path / "roll.param", names=names)
    loaded = MAVParmDict()
    loaded.load(tmp_path / "roll.param")
    assert dict(loaded) == {names[gain]: value for gain, value in GAINS.items()}
    assert max(map(len, export.text.splitlines())) < 98  # the firmware's line buffer


def test_px4_file_has_five_tabbed_fields_and_takes_names_from_the_spec(tuned):
    recorded = {"kp": "MC_ROLLRATE_P", "mode": "MC_AIRMODE"}
    study = tuned({"kp": 0.2, "mode": 2}, integer=["mode"], log={"recorded_gains": recorded})
    lines = export_gains(study, format="px4", vehicle=7).text.splitlines()
    assert [line.split("\t") for line in lines if not line.startswith("#")] == [
        ["7", "1", "MC_ROLLRATE_P", "0.2", "9"],
        ["7", "1", "MC_AIRMODE", "2", "6"],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "px4"}, "kp=MC_ROLLRATE_P"),
        ({"format": "c", "names": {"kp": "a b"}}, "not a valid name"),
        ({"format": "yaml"}, "ros2"),
        ({"path": "gains.txt"}, "--format"),
        ({"path": "no/such/folder/gains.h"}, "Cannot write"),
        ({"names": {"kpp": "P"}}, "Did you mean 'kp'"),
        ({"names": {"kp": "kd"}}, "both be named"),
        ({"trial": 9}, "does not exist"),
    ],
)
def test_bad_requests_are_refused(tuned, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ExportError, match=message):
        export_gains(tuned(GAINS), **options)
    assert not list(tmp_path.iterdir())


def test_gains_that_ever_broke_a_limit_are_never_exported(tuned):
    study = tuned(GAINS)
    assert "not confirmed" in export_gains(study).notes[0]
    study.add(GAINS, {"iae": 1.0, "overshoot": 40.0})
    assert export_gains(study).trial.number == 1
    for number in (2, 3):
        with pytest.raises(ExportError, match="kept every limit"):
            export_gains(study, trial=number)


def test_a_cooler_and_a_zero_gain_are_not_converted_unasked(tuned):
    gains = {"kp": -2.5, "ki": 0.0, "kd": -0.5}
    study = tuned(gains, loops=[{"pid": {}}])
    assert export_gains(study).values == gains
    standard = export_gains(study, form="standard")
    assert standard.values == {"kp": -2.5, "td": 0.2}
    assert any("Switch the integral off" in note for note in standard.notes)


@pytest.mark.parametrize("form", ["standard", "series"])
def test_a_converted_pid_has_the_same_transfer_function(tuned, form):
    got = export_gains(tuned({"kp": 4.0, "ki": 0.5, "kd": 2.0, "feedforward": 0.3}), form=form).values
    s = control.tf("s")
    integral, derivative = 1 / (got["ti"] * s), got["td"] * s
    law = got["kp"] * (1 + integral + derivative if form == "standard" else (1 + integral) * (1 + derivative))
    points = 1j * np.logspace(-2, 2, 9)
    np.testing.assert_allclose(law(points), (4 + 0.5 / s + 2 * s)(points))
    assert got["feedforward"] == 0.3


def test_each_loop_is_converted_with_its_own_names_and_constants(tuned):
    loops = [
        {"name": "x", "pid": {"form": "standard", "kp": "px", "ti": "tx"}},
        {"name": "y", "pid": {"form": "standard", "kp": "py", "ti": 4.0}},
    ]
    export = export_gains(tuned({"px": 2.0, "tx": 8.0, "py": 3.0}, loops=loops), form="parallel")
    assert export.values == {"x_kp": 2.0, "x_ki": 0.25, "y_kp": 3.0, "y_ki": 0.75}


def test_a_form_is_not_guessed(tuned):
    with pytest.raises(ExportError, match="Declare it"):
        export_gains(tuned({"kp": 2.0, "ti": 3.0}), form="parallel")


@pytest.mark.parametrize("note", ["=SUM(A1)", "+1", "-1", "@x", " =1", "\t=1"])
def test_csv_keeps_text_from_being_a_formula(tuned, tmp_path, note):
    note += ', "quoted"\nsecond line'
    export_trials(tuned({"=kp": -2.5}, note=note), tmp_path / "trials.csv")
    with (tmp_path / "trials.csv").open(newline="") as file:
        start, best = csv.DictReader(file)
    assert (start["trial"], best["'=kp"], best["iae"], best["notes"]) == ("1", "-2.5", "3.0", f"'{note}")


@pytest.mark.parametrize(
    "pid, gains",
    [
        ({"form": "standard"}, {"pb": 50.0, "ti": 3.0}),
        ({"form": "standard", "time_unit": "minutes"}, {"kp": 2.0, "ti": 3.0}),
        ({"scale": {"ki": 0.1}}, {"kp": 2.0, "ki": 3.0}),
        ({"preset": "klipper", "kd": 0}, {"pid_Kp": 2.0, "pid_Ki": 3.0}),
    ],
)
def test_gains_in_units_of_their_own_are_not_converted(tuned, pid, gains):
    study = tuned(gains, loops=[{"pid": pid}])
    assert export_gains(study).values == gains
    with pytest.raises(ExportError, match="without --form"):
        export_gains(study, form="series")


def test_a_presets_own_names_are_converted(tuned):
    study = tuned({"Kp": 2.0, "Ki": 0.5}, loops=[{"pid": {"preset": "arduino"}}])
    assert export_gains(study, form="standard").values == {"kp": 2.0, "ti": 4.0}


def test_the_table_of_an_empty_study_can_be_written_over(tuned, tmp_path):
    export_trials(gs.Study.create({"parameters": {"kp": {"start": 1}}}), tmp_path / "trials.csv")
    export_trials(tuned({"kp": 2.0}), tmp_path / "trials.csv")
    assert len((tmp_path / "trials.csv").read_text().splitlines()) == 3
