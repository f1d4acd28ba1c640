"""A page that shows an identified model: each path's step and frequency responses, with their bands."""

from os import PathLike
from pathlib import Path

import numpy as np

from gainsafe.identification.model import IdentifiedModel
from gainsafe.logs.options import Column, signal_name
from gainsafe.report.chart import Chart
from gainsafe.report.curves import padded
from gainsafe.report.page import Section, write_page


def write_model(model: IdentifiedModel, path: str | PathLike[str], *, title: str) -> Path:
    sections = [_section(model, output, input) for output in model.outputs for input in model.inputs]
    return write_page(path, f"Plant model: {title}", sections, subtitle=f"Sampled every {model.dt:.4g} s")


def _section(model: IdentifiedModel, output: Column, input: Column) -> Section:
    step, bode = model.step_response(output, input), model.frequency_response(output, input)
    decibels = 20 * np.log10(np.maximum([bode.gain_low, bode.gain, bode.gain_high], 1e-300))
    shown = slice(np.argmax(decibels[2] - decibels[0] > 20) or None)  # beyond that, the log shows nothing
    hertz, phases = bode.frequency[shown], np.array([bode.phase_low, bode.phase, bode.phase_high])
    figures = []
    for title, x, (low, mean, high) in (
        ("Response to a unit step", step.time, np.array([step.low, step.mean, step.high])),
        ("Gain (dB)", hertz, decibels[:, shown]),
        ("Phase (°)", hertz, phases[:, shown]),
    ):
        figure = Chart.empty(title, x="Frequency (Hz)" if x is hertz else "Time (s)", log_x=x is hertz)
        figure.band(x, low, high, "95% band")
        figure.line(x, mean, "Likeliest")
        figures.append(figure.axis("yaxis", range=padded(mean, share=0.2)))
    found = model.process_model(output, input)
    text = (
        f"Gain {found.gain:.3g}{' per second' * found.integrating}, time constant "
        f"{found.time_constant:.3g} s and dead time {found.dead_time:.3g} s, with a "
        f"misfit of {found.misfit:.1%}."
    )
    return Section(f"From {signal_name(input)} to {signal_name(output)}", text, figures, in_threes=True)
