"""A made-up flight in both autopilots' formats: on the ground until 2 s, in the air until 18 s."""

import struct

import numpy as np
import pytest
from pymavlink.DFReader import DFFormat, DFMessage
from pytest import approx

from gainsafe.errors import LogError
from gainsafe.logs import LogOptions, check_gains, read_table
from gainsafe.metrics import measure

BOOT = 50.0
TARGET_TIMES, OUTPUT_TIMES = np.arange(0, 20, 0.1), np.arange(0.013, 20, 0.02)


def micros(seconds):
    return round((BOOT + seconds) * 1e6)


def records(changes, flies):
    """(seconds, kind, value). The output is 0.1 above its target in the air, and 5 above on the ground."""
    return sorted(
        [(t, "target", np.sin(t)) for t in TARGET_TIMES]
        + [(t, "output", np.sin(t) + (0.1 if 2 <= t < 18 else 5)) for t in OUTPUT_TIMES]
        + ([(2.0, "landed", 0), (18.0, "landed", 1)] if flies else [(18.0, "grounded", 1)])
        + [(t, "gain", value) for t, value in changes]
    )


def write_ulog(path, changes=(), flies=True):
    """pyulog can only write a log that it has read, so this follows the ULog specification."""

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    def gain(value):
        return message("P", b"\x13float MC_ROLLRATE_P" + struct.pack("<f", value))

    topics = {"target": "x", "output": "x", "vehicle_land_detected": "landed"}
    parts = [b"ULog\x01\x12\x35\x01" + struct.pack("<Q", micros(0))]
    parts += [
        message("F", f"{name}:uint64_t timestamp;float {field};".encode()) for name, field in topics.items()
    ]
    parts += [
        gain(0.15),
        *(message("A", struct.pack("<BH", 0, n) + name.encode()) for n, name in enumerate(topics)),
    ]
    for t, kind, value in [(0, "landed", 1), *records(changes, flies)]:
        number = {"target": 0, "output": 1}.get(kind, 2)
        parts.append(
            gain(value) if kind == "gain" else message("D", struct.pack("<HQf", number, micros(t), value))
        )
    path = path / "flight.ulg"
    path.write_bytes(b"".join(parts))
    return path, ("target.x", "output.x"), "MC_ROLLRATE_P"


def write_dataflash(path, changes=(), flies=True):
    forms = {
        name: DFFormat(number, name, length, codes, columns)
        for number, (name, length, codes, columns) in enumerate(
            [
                ("FMT", 89, "BBnNZ", "Type,Length,Name,Format,Columns"),
                ("FMTU", 44, "QBNN", "TimeUS,FmtType,UnitIds,MultIds"),
                ("PARM", 31, "QNf", "TimeUS,Name,Value"),
                ("EV", 12, "QB", "TimeUS,Id"),
                ("TAR", 15, "Qf", "TimeUS,X"),
                ("OUT", 16, "QBf", "TimeUS,I,X"),
            ],
            0x80,
        )
    }
    rows = [
        ("FMT", form.type, form.len, form.name, form.format, ",".join(form.columns))
        for form in forms.values()
    ]
    rows += [("FMTU", micros(0), forms["OUT"].type, "s#m", "F-0"), ("PARM", micros(0), "ATC_RAT_RLL_P", 0.15)]
    for t, kind, value in records(changes, flies):
        rows += {
            "target": [("TAR", micros(t), value)],
            "output": [("OUT", micros(t), 0, 7.0), ("OUT", micros(t), 1, value)],
            "landed": [("EV", micros(t), 18 if value else 28)],
            "grounded": [("EV", micros(t), 11)],
            "gain": [("PARM", micros(t), "ATC_RAT_RLL_P", value)],
        }[kind]
    path = path / "flight.BIN"
    path.write_bytes(
        b"".join(DFMessage(forms[name], values, True, None).get_msgbuf() for name, *values in rows)
    )
    return path, ("TAR.X", "OUT[1].X"), "ATC_RAT_RLL_P"


@pytest.fixture(params=[write_ulog, write_dataflash])
def write(request, tmp_path):
    return lambda **options: request.param(tmp_path, **options)


def test_clocks_are_aligned_and_only_the_flight_is_scored(write, read):
    path, columns, _ = write()
    log = read(path, *columns)
    assert (log.time[0], log.time[-1]) == approx((2, 18), abs=0.02)
    assert measure(log).metrics["rms_error"] == approx(0.1, abs=0.001)
    assert "on the ground" in log.notes[0]


def test_a_log_cut_off_by_a_power_loss(write, read):
    path, columns, _ = write()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    assert read(path, *columns).time[-1] == approx(10, abs=0.3)


def test_the_recorded_gains_must_be_the_trials(write, read):
    path, columns, name = write(changes=[(1.0, 0.2), (19.0, 0.3)])  # both while on the ground
    read(path, *columns)
    assert check_gains(read_table(path), LogOptions(), {name: 0.2})
    with pytest.raises(LogError, match=f"{name} = 0.2, but the trial has kp = 0.15"):
        check_gains(read_table(path), LogOptions(recorded_gains={"kp": name}), {"kp": 0.15})


def test_gains_that_change_in_flight_are_never_blended(write, read):
    path, columns, name = write(changes=[(10.0, 0.2)])
    with pytest.raises(LogError, match=f"{name} changes part-way .* from 0.15 to 0.2 at (9.99|10)"):
        read(path, *columns)
    for window, value in (((0, 9.9), 0.15), ((10, 20), 0.2)):
        assert len(read(path, *columns, window=window).time) > 390
        assert check_gains(read_table(path), LogOptions(window=window), {name: value})


def test_a_log_from_the_ground_needs_a_window(tmp_path, read):
    path, columns, _ = write_ulog(tmp_path, flies=False)
    with pytest.raises(LogError, match="stays on the ground"):
        read(path, *columns)
    assert "never left the ground" in read(path, *columns, window=(3, 9)).notes[0]
