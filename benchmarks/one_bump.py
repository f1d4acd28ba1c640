"""First gains from one bump test, beside SIMC and AMIGO, on the 133 textbook processes.

Each rule gets the model that a least-squares fit to the same log finds. gainsafe gets the log, and the rule's
true peak sensitivity (Ms) as its limit. Costs are the true `balanced`, computed here.

    python benchmarks/one_bump.py [EVERY]
"""

import sys
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("rigs")))

import numpy as np
from loops import REST, SAMPLES, load
from scipy.optimize import least_squares
from tuning_rules import amigo, peak_sensitivity, simc

import gainsafe as gs

ROWS = REST + SAMPLES
HORIZON = 1 << 15  # samples over which an error is summed


def bump(rig, rng):
    """The input is raised for half of the log. The noise is 0.5% of the output's move."""
    pulse = ((np.arange(ROWS) >= REST) & (np.arange(ROWS) < ROWS // 2)).astype(float)
    output = np.convolve(rig.pulse_response, pulse)[:ROWS]
    noise = rig.noise * abs(output).max() * rng.standard_normal(ROWS)
    return {"time": rig.dt * np.arange(ROWS), "input": pulse, "output": output + noise}


def fitted(rig, log, order):
    """The rig with a least-squares model for its plant: this many lags, of which one may be an integrator."""

    def step(time, lags, integrates):
        time = np.maximum(time, 0)
        if integrates:
            return time + sum(lag * np.expm1(-time / lag) for lag in lags)
        if len(lags) == 1:
            return -np.expm1(-time / lags[0])
        a, b = lags.max() * (1 + 1e-6), lags.min()
        return 1 - (a * np.exp(-time / a) - b * np.exp(-time / b)) / (a - b)

    def solve(logs, integrates):
        delay, lags = np.exp(logs[0]), np.exp(logs[1:])
        up, down = (step(log["time"] - rig.dt * at - delay, lags, integrates) for at in (REST, ROWS // 2))
        columns = np.c_[up - down, np.ones(ROWS)]
        gains = np.linalg.lstsq(columns, log["output"])[0]
        return gains[0], columns @ gains - log["output"]

    bounds = np.log(rig.dt * np.array([1e-2, 1e5]))
    fits = []
    for integrates in (False, True):
        for delay, lag in ((2, 100), (10, 10), (30, 3)):
            start = np.log(rig.dt * np.array([delay, lag, lag / 3][: 1 + order - integrates]))
            found = least_squares(lambda x, kind=integrates: solve(x, kind)[1], start, bounds=bounds)
            fits.append((found.cost, integrates, tuple(found.x)))
    _, integrates, logs = min(fits)
    den = [1.0, 0.0] if integrates else [1.0]
    for lag in np.exp(logs[1:]):
        den = np.polymul(den, [lag, 1.0])
    return replace(
        rig, num=[solve(np.array(logs), integrates)[0]], den=[*map(float, den)], delay=np.exp(logs[0])
    )


def balanced(rig, gains):
    """The geometric mean of the IAE after a unit set-point step and after a unit load step."""
    s = (2j * np.pi * np.arange(HORIZON // 2 + 1) + 8.0) / HORIZON  # just right of the axis, for integrators
    aliases = (s + 2j * np.pi * np.arange(-5, 6)[:, None]) / rig.dt
    difference = 1 - np.exp(-s)
    plant = np.polyval(rig.num, aliases) / np.polyval(rig.den, aliases) * np.exp(-aliases * rig.delay)
    plant = difference * (plant / (aliases * rig.dt)).sum(0)
    ahead = gains["kp"] + gains["ki"] * rig.dt / difference
    sensitivity = 1 / (
        1 + plant * (ahead + gains["kd"] * difference / (rig.dt + rig.filter_time * difference))
    )
    errors = np.array([1 - plant * ahead * sensitivity, plant * sensitivity]) / difference
    signals = (np.fft.irfft(errors) * np.exp(8.0 * np.arange(HORIZON) / HORIZON))[:, : HORIZON // 4]
    return float(np.sqrt(np.prod(abs(signals).sum(axis=1) * rig.dt)))


def first_gains(rig, log, limit):
    loop = {"pid": {"dt": rig.dt, "filter_time": rig.filter_time}}
    limits = {"peak_sensitivity": {"max": limit}}
    study = gs.Study.create({"parameters": {"kp": {}, "ki": {}, "kd": {}}, "limits": limits, "loops": [loop]})
    study.add(log=log, manual=True)
    return study.ask().params


def at_peak(rig, gains, limit):
    """The gains times the one factor that brings their true Ms to the limit."""

    def scaled(factor):
        return {name: factor * x for name, x in gains.items()}

    low, high = 0.5, 8.0
    for _ in range(10):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if peak_sensitivity(rig, scaled(middle)) <= limit else (low, middle)
    return scaled(low)


def main(every):
    rows = {"SIMC": [], "AMIGO": []}
    for number, rig in list(enumerate(load()))[::every]:
        log = bump(rig, np.random.default_rng(number))
        for name, rule, order in (("SIMC", simc, 2), ("AMIGO", amigo, 1)):
            theirs = rule(fitted(rig, log, order))
            limit = peak_sensitivity(rig, theirs)
            try:
                ours = first_gains(rig, log, limit if np.isfinite(limit) else 2.0)
                peak = peak_sensitivity(rig, ours)
                ratio = level = 0.0
                if np.isfinite(limit):
                    costs = [balanced(rig, x) for x in (theirs, ours, at_peak(rig, ours, limit))]
                    ratio, level = np.array(costs[1:]) / costs[0]
            except gs.GainsafeError:
                peak = ratio = level = np.inf
            rows[name].append((limit, peak, ratio, level))
            print(
                f"{rig.name:16} {name:6} Ms {limit:.2f}, ours {peak:.2f}; cost ratio {ratio:.2f}", flush=True
            )
    for name, found in rows.items():
        limit, peak, ratio, level = np.array(found).T
        print(
            f"{name}: lower cost at no higher Ms on {np.sum((ratio < 1) & (peak <= limit))} of {len(ratio)}; "
            f"median cost ratio {np.median(ratio):.2f}; median Ms {np.median(limit):.2f}, ours "
            f"{np.median(peak):.2f}; higher Ms on {np.sum(np.isfinite(peak) & (peak > limit))}; no gains on "
            f"{np.isinf(peak).sum()}; the rule is unstable on {np.isinf(limit).sum()}. Scaled to the "
            f"rule's Ms: lower on {np.sum(level < 1)}, median ratio {np.median(level):.2f}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
