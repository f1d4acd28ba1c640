"""Binary formats whose readers are extras. Each file is written by its library or to its specification."""

import struct

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gainsafe.errors import LogError
from gainsafe.logs import read_table
from gainsafe.logs.formats import matlab

SIGNALS = ("setpoint", "output", "input")


def test_tdms(run, read, check, assert_same, tmp_path):
    nptdms, path = pytest.importorskip("nptdms"), tmp_path / "run.tdms"
    for names, properties in ((SIGNALS, {"wf_increment": 0.25}), (run, {"wf_increment": 1.0}), (run, {})):
        with nptdms.TdmsWriter(path) as writer:
            channels = [nptdms.ChannelObject("loop", name, run[name], properties) for name in names]
            writer.write_segment([nptdms.GroupObject("loop", {"Kp": 2.5}), *channels])
        assert_same(read(path))
    assert "confirms" in check(path, {"kp": 2.5})


def test_mdf(run, read, assert_same, tmp_path):
    asammdf = pytest.importorskip("asammdf")
    with asammdf.MDF(version="4.10") as file:
        file.append([asammdf.Signal(run[name], run["time"], name=name) for name in SIGNALS[1:]])
        halved = np.array([450, 600], dtype=np.int16)
        file.append(
            [asammdf.Signal(halved, np.array([0, 1.0]), name="setpoint", conversion={"a": 2, "b": 0})]
        )
        file.save(tmp_path / "run.mf4")
    assert_same(read(tmp_path / "run.mf4"))


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_tables_and_version_7_3(version, run, read, assert_same, tmp_path):
    matio, path = pytest.importorskip("matio"), tmp_path / "run.mat"
    matio.save_to_mat(str(path), {"log": pd.DataFrame(run), "kp": np.array([[2.0]])}, version=version)
    assert_same(read(path))
    assert read_table(path).parameters["kp"].values == [2]


def test_a_timeseries_beside_plain_arrays_is_read_or_named(run, read, assert_same, tmp_path, monkeypatch):
    matio, path = pytest.importorskip("matio"), tmp_path / "run.mat"
    opaque = pytest.importorskip("matio.utils").MatlabOpaque
    even = {"Start_": 0.0, "Increment_": 250.0, "Length": 60.0}
    clock = {name: np.array([[x]]) for name, x in even.items()} | {"Units": np.array(["milliseconds"])}
    series = {
        "Data_": run["output"][:, None],
        "TimeInfo": opaque(properties=clock, classname="tsdata.timemetadata"),
    }
    matio.save_to_mat(str(path), run | {"y": opaque(properties=series, classname="timeseries")}, version="v7")
    table = read_table(path)
    found = table.load(table.names.index("y"))
    assert found.clock == approx(run["time"]) and found.values == approx(run["output"])
    assert_same(read(path))
    monkeypatch.setattr(matlab, "find_spec", lambda name: None)
    assert_same(log := read(path))
    assert "y (timeseries)" in log.notes[0]


def test_wpilib(run, read, check, tmp_path):
    pytest.importorskip("wpiutil.log")

    def record(entry, seconds, payload):
        return struct.pack("<BBBQ", 0x70, entry, len(payload), round(1e6 * (5 + seconds))) + payload

    entries = {"DS:enabled": "boolean", "/arm/goal": "double", "/arm/angle": "double", "/arm/kP": "double"}
    parts = [b"WPILOG\x00\x01\0\0\0\0"]
    for number, texts in enumerate(entries.items(), 1):
        strings = b"".join(struct.pack("<I", len(text)) + text.encode() for text in (*texts, ""))
        parts.append(record(0, 0, struct.pack("<BI", 0, number) + strings))
    parts += [record(1, 0, b"\1"), record(1, 14.1, b"\0"), record(4, 0, struct.pack("<d", 0.5))]
    for number, name in ((2, "setpoint"), (3, "output")):
        changes = np.flatnonzero(np.diff(run[name], prepend=np.nan))
        parts += [record(number, run["time"][row], struct.pack("<d", run[name][row])) for row in changes]
    (path := tmp_path / "robot.wpilog").write_bytes(b"".join(parts))
    log = read(path, "/arm/goal", "/arm/angle")
    for name in ("time", "setpoint", "output"):
        assert getattr(log, name)[:57] == approx(run[name][:57])
    assert np.isnan(log.setpoint[57:]).all()
    assert "confirms" in check(path, {"kp": 0.5}, "/arm/goal", "/arm/angle")


def test_blackbox(run, read, check, tmp_path):
    pytest.importorskip("orangebox")

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def flight(p):
        fields = {
            "name": "loopIteration,time,axisP[0],axisI[0],setpoint[0],gyroADC[0]",
            "signed": "0,0,0,0,0,0",
        }
        coding = {"predictor": "0,0,0,0,0,0", "encoding": "1,1,1,1,1,1"}
        headers = {"Product": "Blackbox flight data recorder by Nicholas Sherlock", "Data version": 2}
        headers |= {f"Field I {name}": x for name, x in (fields | coding).items()}
        headers |= {f"Field P {name}": x for name, x in coding.items()}
        headers |= {"I interval": 1, "P interval": 1, "rollPID": f"{p},80,30", "blackbox_high_resolution": 1}
        rows = np.c_[
            np.arange(60), 1e6 * run["time"], [[p, 2]] * 60, 10 * run["setpoint"], 10 * run["output"]
        ]
        frames = b"".join(b"I" + b"".join(map(varint, row)) for row in np.rint(rows).astype(int).tolist())
        return (
            "".join(f"H {name}:{x}\n" for name, x in headers.items()).encode() + frames + b"E\xffEnd of log\0"
        )

    (path := tmp_path / "LOG00001.TXT").write_bytes(flight(45) + flight(50))
    loop = ("setpoint[0]", "gyroADC[0]")
    log = read(path, *loop, "axisSum[0]")
    assert log.time == approx(run["time"]) and log.output == approx(run["output"], abs=0.051)
    assert set(log.input) == {52} and "confirms" in check(path, {"p_roll": 45}, *loop, run=1)
    with pytest.raises(LogError, match="run 2 of 2 .* p_roll = 50"):
        check(path, {"p_roll": 45}, *loop)


@pytest.mark.parametrize(
    ("suffix", "library"),
    [("bbl", "orangebox"), ("wpilog", "wpiutil"), ("tdms", "nptdms"), ("mf4", "asammdf")],
)
def test_a_wrong_or_huge_file_is_refused_in_words(suffix, library, tmp_path):
    pytest.importorskip(library)
    (path := tmp_path / f"run.{suffix}").write_text("time,setpoint,output\n" + "0,1,2\n" * 100)
    with pytest.raises(LogError, match=f"run.{suffix} (cannot be read as|is not a|holds no)"):
        read_table(path)
    with path.open("wb") as file:
        file.truncate(1_001_000_000)  # sparse: it takes no room
    with pytest.raises(LogError, match="1,001 MB, and the limit"):
        read_table(path)
