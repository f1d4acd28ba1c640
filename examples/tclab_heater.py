"""Tune a PID that runs in Python, on the tclab package's simulated heater. Needs tclab.

python examples/tclab_heater.py
"""

import contextlib
import io
import random

import tclab

import gainsafe as gs

PID = gs.controllers.Pid(dt=2.0, input_limits=(0, 100))
AMBIENT, TARGET = 21.0, 36.0

SPEC = {
    "minimize": "iae",
    "parameters": {
        "kp": {"start": 1.5, "low": 0.2, "high": 40},
        "ki": {"start": 0.008, "low": 0.001, "high": 1},
    },
    "limits": {"overshoot": {"max": 15}},
    "loops": [{"pid": PID}],
}


def step_test(gains):
    guard = gs.runners.Guard(step=TARGET - AMBIENT, max_overshoot=40, output_limits=(10, 60))
    law = PID.law(gains)
    state = law.rest(AMBIENT, AMBIENT, 0.0)
    # Leaving the block switches the heater off, also on a time-out or Ctrl-C.
    with contextlib.redirect_stdout(io.StringIO()), tclab.TCLabModel(synced=False) as lab:
        for second in range(0, 1000, 2):
            lab.update(second)
            setpoint, temperature = TARGET if second >= 40 else AMBIENT, lab.T1
            state, power = law.step(state, setpoint, temperature)
            if guard.check(second, setpoint, temperature, lab.Q1(power)):
                break
    return guard.outcome()


def main(trials=8):
    random.seed(0)  # tclab's sensor noise
    study = gs.Study.create(SPEC)
    best = study.run(step_test, trials=trials).best
    print(f"IAE {study.trials[0].metrics['iae']:.0f} -> {best.metrics['iae']:.0f} with {best.params}")
    return study


if __name__ == "__main__":
    main()
