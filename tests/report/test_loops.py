"""The report's engineering figures, against the true plants."""

import numpy as np
import pytest
from kinds import load
from scipy import signal
from tune_machines import spec

import gainsafe as gs
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.report import report_sections, write_report
from gainsafe.report.chart import Chart
from gainsafe.report.diagram import diagram_of
from gainsafe.report.plant_model import loads_and_noise, wiring
from gainsafe.report.responses import responses
from gainsafe.report.safe_map import safe_map
from gainsafe.report.units import per_unit
from gainsafe.report.view import View

MACHINES = {machine.name: machine for machine in load()}
DT, POLE, DELAY, NOISE = 0.1, 0.95, 3, 0.01
GAINS = {"kp": 1.5, "ki": 0.6}
PLANT = np.append(np.zeros(DELAY + 1), 2 * (1 - POLE)), np.array([1, -POLE])
LAW = np.array([GAINS["kp"] + GAINS["ki"] * DT, -GAINS["kp"]]), np.array([1, -1.0])


def named(figure, start):
    return [trace for trace in figure.data if (trace.name or "").startswith(start)]


def run_once(name, **keys):
    machine = MACHINES[name]
    study = gs.Study.create(spec(machine) | keys)
    study.tell(study.ask(), log=machine.run(machine.start, np.random.default_rng(0)))
    return study


@pytest.fixture(scope="module")
def bumped():
    """One test in manual mode, and no trial."""
    heater = np.repeat([0.0, 1, 0, -1, 0.5], [50, 150, 100, 100, 100])
    temp = signal.lfilter(*PLANT, heater) + np.random.default_rng(0).normal(0, NOISE, len(heater))
    loop = {"output": "temp (°C)", "input": "heater (kW)", "pid": {"dt": DT}}
    study = gs.Study.create({"parameters": {"kp": {}, "ki": {}}, "loops": [loop]})
    study.add(log={"time": DT * np.arange(500), "temp (°C)": temp, "heater (kW)": heater}, manual=True)
    return study


def test_a_manual_test_alone_shows_the_plant(bumped):
    sections = report_sections(bumped)
    assert list(sections) == ["Parameters", "Wiring", "Plant model"]
    assert sections["Plant model"].figures[0].layout.title.text == "Plant, in °C per kW"


def test_gains_that_never_ran_are_drawn_as_the_true_loop_has_them(bumped):
    sections = report_sections(bumped, gains=GAINS)
    assert sections["Proposed gains"].tables[0].rows[0][1].value == GAINS["kp"]
    bode, peaks, nyquist = sections["Robustness"].figures
    step, load, noise = sections["Steps, loads and noise"].figures
    assert load.layout.title.text == "Response to a load step at heater (kW)"

    gain, phase = named(bode, "Proposed")
    shown = (gain.x > 0.02) & (gain.x < 0.8)
    law, plant = (signal.freqz(*x, gain.x[shown], fs=1 / DT)[1] for x in (LAW, PLANT))
    loop = law * plant
    s, t = named(peaks, "Proposed")
    for drawn, truth in ((gain, loop), (s, 1 / (1 + loop)), (t, loop / (1 + loop))):
        assert drawn.y[shown] == pytest.approx(20 * np.log10(abs(truth)), abs=1)
    assert phase.y[shown] == pytest.approx(np.degrees(np.unwrap(np.angle(loop))), abs=6)
    (curve,) = named(nyquist, "Proposed")
    assert (curve.x + 1j * curve.y)[shown] == pytest.approx(loop, rel=0.12)
    (spectrum,) = named(noise, "Proposed")
    assert spectrum.y[shown] == pytest.approx(NOISE * np.sqrt(2 * DT) * abs(law / (1 + loop)), rel=0.2)

    (phase_bar,), (gain_bar,) = named(bode, "Phase margin"), named(bode, "Gain margin")
    assert phase_bar.x[0] == pytest.approx(gain.x[shown][np.argmax(abs(loop) < 1)], rel=0.1)
    assert gain_bar.x[0] == pytest.approx(gain.x[shown][np.argmax(loop.imag > 0)], rel=0.1)

    forward = np.convolve(LAW[0], PLANT[0])
    closed = np.polynomial.polynomial.polyadd(forward, np.convolve(LAW[1], PLANT[1]))
    for figure, numerator in ((step, forward), (load, np.convolve(LAW[1], PLANT[0]))):
        (drawn,), truth = named(figure, "Proposed"), signal.lfilter(numerator, closed, np.ones(500))
        assert drawn.y == pytest.approx(truth[np.rint(drawn.x / DT).astype(int)], abs=0.06)


def test_unstable_gains_are_called_so(bumped, tmp_path):
    wild = {"kp": 30, "ki": 1}
    sections = report_sections(bumped, gains=wild)
    assert sections["Robustness"].tables[0].rows[0][2].value == "unstable"
    assert "at most 100%" in sections["Robustness"].text
    assert "Steps, loads and noise" not in sections
    with pytest.raises(gs.GainsafeError, match="ki"):
        write_report(bumped, tmp_path / "report.html", gains={"kp": 1})


def test_coupled_loops_show_their_relative_gains_and_cross_responses():
    view = View.of(run_once("column 0", minimize=None), None)
    section = wiring(view)
    wood_berry = 1 / (1 - (-18.9 * 6.6) / (12.8 * -19.4))
    assert float(section.tables[0].rows[0][1].value.split()[0]) == pytest.approx(wood_berry, rel=0.1)
    log, (drawn,) = view.study.logs(1)["loop2"], named(section.figures[0].figure(), "Recommended")
    assert drawn.y.max() == pytest.approx(log.output[:350].max(), rel=0.1)
    assert view.value(view.ran[0], "balanced") == view.advice.modelled["balanced"]


def test_the_map_draws_the_specs_own_limit_on_peak_sensitivity():
    study = run_once("column 0", limits={"peak_sensitivity": {"max": 3}})
    (line,) = named(safe_map(View.of(study, None)).figures[0].figure(), "Ms")
    assert (line.name, line.contours.value) == ("Ms > 3", 1 / 3)


def test_loops_that_the_logs_show_apart_are_called_independent():
    rng, log = np.random.default_rng(0), {"time": DT * np.arange(600)}
    forward = np.convolve(LAW[0], PLANT[0])
    closed = np.polynomial.polynomial.polyadd(forward, np.convolve(LAW[1], PLANT[1]))
    for name, at in (("a", 30), ("b", 300)):
        setpoint, noise = 1.0 * (np.arange(600) >= at), rng.normal(0, NOISE, 600)
        output = signal.lfilter(forward, closed, setpoint - noise) + noise
        log |= {f"r{name}": setpoint, f"y{name}": output, f"u{name}": signal.lfilter(*LAW, setpoint - output)}
    loops = [{"name": x, "setpoint": f"r{x}", "output": f"y{x}", "input": f"u{x}", "pid": {}} for x in "ab"]
    study = gs.Study.create({"parameters": {x: {"start": GAINS[x]} for x in GAINS}, "loops": loops})
    study.add(GAINS, log=log)
    section = wiring(View.of(study, None))
    assert "independent of each other: a; b." in section.text
    assert (section.figures, section.tables) == ([], [])


def test_a_start_that_rings_is_drawn_beside_the_first_proposal():
    machine = MACHINES["rescue 0"]
    study = gs.Study.create(spec(machine))
    study.add(machine.ringing, log=machine.run(machine.ringing, np.random.default_rng(0)))
    assert "Robustness" in report_sections(study)
    study.ask()
    start, subject = View.of(study, None, study.trials[-1].params).comparison.margins().rows
    assert (start[1], start[2].tone, subject[1], subject[2].tone) == ("Start", "bad", "Proposed", "")


def test_a_flight_shows_its_equivalent_step_and_no_traces():
    view = View.of(run_once("drone 0"), None)
    (figure,) = map(Chart.figure, responses(view).figures)
    assert figure.layout.title.text == "Loop attitude: Equivalent step response"
    assert figure.data[-1].y[[0, -1]] == pytest.approx([0, 1], abs=0.05)
    assert [row[0] for row in view.comparison.margins().rows] == ["rate_sp", "torque"]
    assert len(loads_and_noise(view).figures) == 2


@pytest.mark.parametrize("stick", [True, False])
def test_with_no_model_a_flight_is_deconvolved_unless_its_path_is_too_smooth(stick):
    rng, time = np.random.default_rng(0), np.arange(3000) / 100
    moves = np.convolve(np.repeat(rng.normal(size=30), 100), np.hanning(40) / 20)[:3000]
    setpoint, loop = moves if stick else np.sin(time / 2), signal.lti([64], [1, 8, 64])
    output = loop.output(setpoint, time)[1] + signal.lfilter([0.01], [1, -0.9], rng.normal(size=3000))
    study = gs.Study.create({"minimize": "rms_error", "parameters": {"kp": {"start": 1}}})
    study.tell(study.ask(), log={"time": time, "setpoint": setpoint, "output": output})
    (figure,) = map(Chart.figure, responses(View.of(study, None)).figures)
    assert figure.layout.title.text == ("Equivalent step response" if stick else "Output")
    if stick:
        drawn = figure.data[-1]
        assert drawn.y == pytest.approx(np.interp(drawn.x, *loop.step(T=time)), abs=0.08)


@pytest.mark.parametrize(
    "loops",
    [
        ["r y u"],
        ["r x v_ref", "v_ref v i_ref", "i_ref i u"],
        ["r1 y1 u", "r2 y2 u", "r3 y3 u"],
        ["r1 y1 u1", "r2 y2 m", "m y3 u2"],
        ["r1 y1 m", "r2 y2 m", "m y3 u"],
        ["r y m", "m y1 u1", "m y2 u2"],
    ],
)
def test_a_diagram_names_every_signal_and_no_blocks_overlap(loops):
    joined = Wiring(tuple(Loop(f"loop{k}", *names.split()) for k, names in enumerate(loops)))
    diagram = diagram_of(joined, [])
    assert {*" ".join(loops).split(), *(x.name for x in joined.loops)} <= {x.text for x in diagram.labels}
    boxes = np.array([box[:4] for box in set(diagram.boxes)])
    low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    assert ((low[:, None] < high) & (low < high[:, None])).all(axis=-1).sum() == len(boxes)
    assert (low >= 0).all() and (high <= [diagram.width, diagram.height]).all()


def test_units_keep_their_case():
    assert per_unit("Level [mV]", "flow_kPa") == "mV per kPa"
    assert per_unit("temp", "heater") == "temp per unit of heater"
