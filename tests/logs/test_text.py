"""One run, saved as people save it. Each file gives the clean file's signals, or names its ambiguity."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gainsafe as gs
from gainsafe.errors import ClockError, LogError
from gainsafe.logs import Layout, read_rows, read_table
from gainsafe.logs.formats.text import decoded
from gainsafe.logs.numbers import parse_numbers
from gainsafe.logs.stamps import parse_stamps
from gainsafe.metrics import measure

HEADER = "time,setpoint,output,input"


@pytest.fixture
def text(run):
    return "\n".join(
        [HEADER, *(",".join(f"{v:.2f}" for v in row) for row in zip(*run.values(), strict=True)), ""]
    )


@pytest.fixture
def save(tmp_path):
    def save(content, encoding="utf-8"):
        path = tmp_path / "run.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


def insert(text, number, line):
    lines = text.split("\n")
    return "\n".join([*lines[:number], line, *lines[number:]])


def each_row(text, change):
    header, *rows = text.splitlines()
    return "\n".join([header, *(",".join(change(row.split(","))) for row in rows), ""])


def german(text):
    return text.replace(",", ";").replace(".", ",")


def bare(text):
    return text.partition("\n")[2]


SAME = {
    "clean": lambda t: t,
    "tabs": lambda t: t.replace(",", "\t"),
    "pipes": lambda t: t.replace(",", " | "),
    "padded": lambda t: t.replace(",", ", "),
    "aligned": lambda t: "# " + t.replace(",", "    ").replace("\n", "\n  ").rstrip(" "),
    "decimal commas": german,
    "decimal commas and tabs": lambda t: german(t).replace(";", "\t"),
    "decimal commas in quotes": lambda t: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', t),
    "thousands": lambda t: re.sub(r"\b1(\d{3},)", r"1.\1", german(t)),
    "thousands with spaces": lambda t: re.sub(r"\b1(\d{3},)", "1\u00a0\\1", german(t)),
    "minus signs": lambda t: t.replace("-", "\u2212"),
    "windows": lambda t: t.replace("\n", "\r\n"),
    "doubled returns": lambda t: t.replace("\n", "\r\r\n"),
    "old mac": lambda t: t.replace("\n", "\r"),
    "no last line end": lambda t: t.rstrip(),
    "titles": lambda t: "Oven test, bench 2\nDate,2024-05-01\nRate,4,,\n\n" + t,
    "many titles": lambda t: "".join(f"setting {n}: {n}\n" for n in range(300)) + t,
    "sep line": lambda t: "sep=;\n" + german(t),
    "comments": lambda t: "# logger 1.2\n" + insert(t, 30, "# 7.1,1,2,3"),
    "commented header": lambda t: "# " + t,
    "blank rows": lambda t: insert(insert(t, 9, ""), 20, ",,,") + "\n  \n",
    "repeated header": lambda t: insert(t, 30, HEADER),
    "debug lines": lambda t: insert(insert(t, 40, "WARN: i2c 3, retry 2"), 1, "ready, set, go, now"),
    "debug after every row": lambda t: t.replace("\n", "\nheap 1234 free\n"),
    "labelled debug after every row": lambda t: t.replace("\n", "\nheap: 1234\n"),
    "stray quote": lambda t: insert(t, 20, '"reset'),
    "remark on a row": lambda t: t.replace("\n1.25,", ",step!\n1.25,"),
    "remark over two lines": lambda t: each_row(t, lambda c: [*c, '"a\nb"' * (c[0] == "3.00")]),
    "header over two lines": lambda t: t.replace("time", '"time\n(s)"'),
    "padding of an SD card": lambda t: t + "\0" * 200_000,
    "trailing separators": lambda t: each_row(t, lambda cells: [*cells, ""]),
    "letter case": lambda t: t.replace(HEADER, "TIME,Set Point,Output ,INPUT"),
    "units": lambda t: t.replace(HEADER, "Time [s],Setpoint (°C),output_degC,input／%"),
    "units row": lambda t: insert(t, 1, "s,°C,°C,%"),
    "group row": lambda t: "clock,loop,loop,drive\n" + t,
    "units in cells": lambda t: each_row(
        t, lambda c: [f"{1e3 * float(c[0]):g} ms", c[1], c[2] + " °C", c[3]]
    ),
    "serial plotter": lambda t: bare(each_row(t, lambda c: map("{}:{}".format, HEADER.split(","), c))),
    "serial monitor": lambda t: re.sub(r"(?m)^(?=.)", "12:00:01.123 -> ", t),
    "newest first": lambda t: "\n".join([HEADER, *bare(t).split()[::-1], ""]),
    "doubled row": lambda t: insert(t, 9, t.split("\n")[9]),
    "garbled time": lambda t: insert(t, 30, "925.00,1200.00,1200.00,8.00"),
}


@pytest.mark.parametrize("name", SAME)
def test_gives_the_clean_result(name, text, save, read, assert_same):
    assert_same(read(save(SAME[name](text))))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(encoding, text, save, read, assert_same):
    micro = each_row(text, lambda cells: [f"{1e6 * float(cells[0]):.0f}", *cells[1:]])
    content = micro.replace("time", "time (µs)").replace("output", "Température °C")
    assert_same(read(save(content, encoding), None, "température"))


def test_another_code_page_is_an_option(text, save, read, assert_same):
    path = save(text.replace("output", "выход"), "cp1251")
    assert_same(read(path, None, "выход", encoding="cp1251"))
    with pytest.raises(LogError, match="cannot be read as 'utf-8'"):
        read(path, encoding="utf-8")


def test_boot_noise_before_the_header(text, save, read, assert_same):
    assert_same(read(save(b"\x00\xff\x81\x9dl\x8c\x1b boot\r\n" + text.encode())))


def test_no_header(text, save, read, assert_same):
    assert_same(read(save(bare(text)), 2, "3", 4, time=1))
    with pytest.raises(LogError, match="1 'column 1', 2 'column 2'"):
        read(save(bare(text)))


@pytest.mark.parametrize("cut", ["15.00,12", "15.00,1200.00,1199.99,", "15.00,1200.00,1199.99,8"])
def test_a_partial_last_line_is_dropped_with_a_note(cut, text, save, read, assert_same):
    log = read(save(text + cut))
    assert_same(log)
    assert "partial last line" in log.notes[0]


def stamped(text, name, stamp):
    return each_row(text, lambda cells: [stamp(float(cells[0])), *cells[1:]]).replace("time", name)


def at(seconds, codes):
    return (datetime(2024, 2, 1, 23, 59, 55) + timedelta(seconds=seconds)).strftime(codes)


@pytest.mark.parametrize(
    ("name", "stamp"),
    [
        ("millis", lambda s: f"{1e3 * s:.0f}"),
        ("TimeUS", lambda s: f"{1e6 * s:.0f}"),
        ("Zeit in min", lambda s: f"{s / 60:.9f}"),
        ("timestamp", lambda s: f"{1.7e12 + 1e3 * s:.0f}"),
        ("when", lambda s: at(s, "%Y-%m-%dT%H:%M:%S.%f+01:00")),
        ("time", lambda s: at(s, "%Y-%m-%d %H:%M:%S.%f")),
        ("time", lambda s: at(s, "%d.%m.%Y %H:%M:%S.%f")),
        ("time", lambda s: at(s, "%m/%d/%Y %I:%M:%S.%f %p")),
        ("time", lambda s: at(s, "%d-%b-%Y %H:%M:%S.%f")),
        ("time", lambda s: at(s, "%H:%M:%S.%f")),
        ("time", lambda s: at(s, "%H:%M:%S")),
    ],
)
def test_kinds_of_time(name, stamp, text, save, read, assert_same):
    assert_same(read(save(stamped(text, name, stamp))))


@pytest.mark.parametrize(
    "codes", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%d %b %Y %H:%M:%S +05:30"]
)
def test_stamps_run_on_through_noon_and_midnight(codes):
    seconds = 420.0 * np.arange(400)
    found = parse_stamps([at(s, codes) for s in seconds], "time")
    assert np.array_equal(found - found[0], seconds)


def test_a_minute_that_no_hour_has_is_no_time():
    found = parse_stamps([f"2024-02-01 10:{minute}:00" for minute in (58, 75, 59)], "time")
    assert np.isnan(found[1]) and found[2] - found[0] == 60


def test_ambiguous_times_ask_for_an_option(text, save, read, assert_same):
    path = save(stamped(text, "time", lambda s: f"{45000 + s / 86400:.11f}"))
    with pytest.raises(LogError, match="spreadsheet's date"):
        read(path)
    assert_same(read(path, time_unit="day"))
    path = save(stamped(text, "time", lambda s: at(s, "%d_%Hh%Mm%S.%f")))
    with pytest.raises(LogError, match="--time-format"):
        read(path)
    assert_same(read(path, time_format="%d_%Hh%Mm%S.%f"))
    with pytest.raises(LogError, match="'ticks', which is no unit of time"):
        read(save(text.replace("time", "time (ticks)")))


def test_an_ambiguous_mark_asks_for_an_option(save, read):
    path = save("setpoint;output\n" + "".join(f"1000;{n}\n1000;1,{n}\n" for n in range(100, 110)))
    with pytest.raises(LogError, match=r"'1,100'.*--decimal"):
        read(path, dt=1)
    assert read(path, dt=1, decimal=".").output[1] == 1100
    assert read(path, dt=1, decimal=",").output[1] == 1.1


def test_a_bad_cell_is_named(text, save, read):
    log = read(save(text.replace("1248.56", "#DIV/0!")))
    assert np.isnan(log.output).sum() == 1
    assert "'#DIV/0!' at line 21" in log.notes[0]


def test_signals_logged_in_alternate_rows(run, save, read):
    rows = [f"{t},{r},\n{t + 0.1},,{y}\n" for t, r, y, _ in zip(*run.values(), strict=True)]
    log = read(save("time,setpoint,output\n" + "".join(rows)))
    assert np.array_equal(log.setpoint, run["setpoint"]) and np.array_equal(log.output, run["output"])


def test_a_window_counts_from_the_first_row(text, save, read):
    path = save(stamped(text, "time", lambda s: str(100 + s)))
    assert read(path, window=(2, 3)).time.tolist() == [102, 102.25, 102.5, 102.75, 103]
    with pytest.raises(LogError, match="covers 0 s to 14.75 s"):
        read(path, window=(100, 110))


def test_a_restart_is_refused(text, save, read):
    with pytest.raises(ClockError, match="from 14.75 s to 0 s at line 62"):
        read(save(text + bare(text)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (HEADER, "no rows of numbers"),
        ("dear diary\nno numbers today\n", "no rows of numbers"),
        ("1," * 100_000, "line of over"),
        ("time,setpoint,output,output\n0,1,2,3\n1,1,2,3\n", "Several columns"),
        ("time,setpiont,output\n0,1,2\n1,1,2\n", "Did you mean 'setpiont'"),
        ("time,setpoint,output\n0,1,on\n1,1,off\n", "holds text"),
    ],
    ids=range(8),
)
def test_bad_files(content, message, save, read):
    with pytest.raises(LogError, match=message):
        read(save(content))


def test_size_limits(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(501_000_000)  # sparse: it takes no room
    with pytest.raises(LogError, match="501 MB, and the limit .* is 500 MB"):
        read_table(tmp_path / "big.csv")
    (tmp_path / "long.csv").write_text("1\n" * 10_100_000)
    with pytest.raises(LogError, match="the limit is 10,000,000"):
        read_table(tmp_path / "long.csv")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(edits=st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 40), st.binary(max_size=6)), max_size=6))
def test_a_damaged_file_is_measured_or_refused_in_words(edits, text, save, read):
    data = bytearray(text.encode())
    for start, length, junk in edits:
        data[start : start + length] = junk
    try:
        assert "iae" in measure(read(save(bytes(data)))).metrics
    except LogError as error:
        assert "cannot be read as" not in str(error)


def test_rows_of_runs(save):
    assert read_rows(save("Monday\nlog;kp;note\nrun1.csv;0,5;\n2.csv;16;too hot\n")) == [
        {"log": "run1.csv", "kp": 0.5, "note": None},
        {"log": "2.csv", "kp": 16.0, "note": "too hot"},
    ]


def test_a_column_with_a_mark_of_its_own_is_not_read_as_thousands(save, read):
    with pytest.raises(LogError, match="'26,000'"):
        read(save("setpoint;output\n" + "26,000;25.2\n" * 9), dt=1)


@pytest.mark.parametrize(
    ("title", "accepted", "refused"),
    [
        ("Td: 0.25s", 0.254, 0.26),
        ("Td = 1.0", 1.04, 1.1),
        ("Td = 1", 1.04, 1.1),
        ("Td=250 ms Ti=3", 0.25, 0.3),
    ],
)
def test_a_printed_gain_is_as_exact_as_its_digits(title, accepted, refused, text, save, check):
    assert "confirms" in check(save(f"{title}\n{text}"), {"td": accepted})
    with pytest.raises(LogError, match="but the trial has"):
        check(save(f"{title}\n{text}"), {"td": refused})


def test_a_gain_in_a_column_keeps_its_trailing_zeros(text, save, check):
    path = save(each_row(text, lambda cells: [*cells, "1.00"]).replace("input", "input,kp"))
    with pytest.raises(LogError, match="kp = 1, but"):
        check(path, {"kp": 1.02})


def test_the_first_logs_layout_settles_what_a_later_one_leaves_open(save, read):
    first = read_table(save("time (ms);setpoint;output\n0;1,5;1.250,5\n10;1,5;1.251,5\n")).layout
    assert first == Layout(delimiter=";", decimal=",", columns=("time (ms)", "setpoint", "output"))
    headless = read(save("0;1500;1,250\n10;1500;1.251\n20;1500;1\n"), layout=first)
    assert headless.time[1] == 0.01 and headless.output.tolist() == [1.25, 1251, 1]
    moved = read(save("time (ms),output,setpoint\n0,1.250,2\n10,1.251,2\n"), 2, 3, layout=first)
    assert (moved.setpoint[0], moved.output[0]) == (2, 1.25)
    with pytest.raises(LogError, match="first log it was in ms"):
        read(save("time;setpoint;output\n0;1;2\n10;1;2\n"), layout=first)


@given(
    values=st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5),
    places=st.sampled_from([1, 2, 4]),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_grouped_numbers_read_back(values, places, marks):
    cells = [f"{value:,.{places}f}".translate(str.maketrans(",.", marks)) for value in values]
    found = parse_numbers(cells, name="y", decimal=None).values
    assert found.tolist() == [float(f"{value:.{places}f}") for value in values]


def test_a_study_reads_every_log_as_it_read_the_first(run, text, save, tmp_path):
    spec = {"minimize": "iae", "parameters": {"kp": {"start": 1, "low": 0.1, "high": 9}}}
    gs.Study.create(spec, tmp_path / "study.db").add({"kp": 1}, log=save(german(text)))
    study = gs.Study.open(tmp_path / "study.db")
    rows = [f"{n};{r:,.0f};{y:,.0f};1\n" for n, (_, r, y, _) in enumerate(zip(*run.values(), strict=True))]
    study.tell(study.ask(), log=save("".join(rows).replace(",", ".")))  # no header, and 1.200 for 1200
    assert np.array_equal(study.logs(2)[""].setpoint, run["setpoint"])


@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0\x1a\ufeff"), max_size=30))
def test_utf8_is_never_taken_for_a_code_page(text):
    assert decoded("run.csv", f"{text}1\n".encode(), None) == f"{text}1\n"


@pytest.mark.parametrize(
    ("late", "lost", "note"),
    [
        ("", 0, ""),
        ("# 1,2,3\n", 0, "1 comment line"),
        ("reset\n", 0, "line 20003, 'reset'"),
        ('"reset\n', 0, "line 20003, '\"reset'"),
        ("19999.5,1,#DIV/0!,café\n", 1, "'#DIV/0!' at line 20003"),
    ],
)
def test_a_long_file_may_turn_untidy_after_its_head(late, lost, note, save, read):
    rows = [f"{n},1,{n / 8},auto\r\n" for n in range(20_010)]
    content = "".join(["Kp = 2\r\ntime,setpoint,output (°C),mode\r\n", *rows[:20_000], late, *rows[20_000:]])
    log = read(save(content, "cp1252"))
    assert np.isnan(log.output).sum() == lost and note in " ".join(log.notes)
    assert np.array_equal(log.output[np.isfinite(log.output)], np.arange(20_010) / 8)
