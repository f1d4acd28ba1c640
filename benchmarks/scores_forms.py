"""The PID rigs with their gains written in other ways, and with starts that are too strong."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
from loops import MAX_OVERSHOOT
from product import FromScores

GAINS = ("kp", "ki", "kd")
# Each row gives one parameter as powers of kp, ki and kd.
FORMS = {
    "kp, ki, kd": np.eye(3),
    "Reciprocals": -np.eye(3),
    "Band, Ti, Td": np.array([[-1.0, 0, 0], [1, -1, 0], [-1, 0, 1]]),
}


def written_as(form, *, even=False):
    """A tuner whose parameters a, b and c are in this form. Their range is the rig's, turned likewise.

    With `even`, each range reaches equally far to both sides of the start, and so hints at nothing.
    """
    powers = FORMS[form]

    def turned(gains):
        return np.exp(powers @ np.log([gains[name] for name in GAINS]))

    class Rewritten(FromScores):
        def spec(self):
            start = turned(self.rig.start)
            middle = turned({name: np.sqrt(low * high) for name, (low, high) in self.rig.bounds.items()})
            low, high = self.rig.bounds["kp"]
            reach = np.sqrt(high / low)
            parameters = {
                name: {"start": first, "low": centre / reach, "high": centre * reach}
                for name, first, centre in zip("abc", start, start if even else middle, strict=True)
            }
            return super().spec() | {"parameters": parameters}

        def ask(self):
            asked = super().ask()
            gains = np.exp(np.linalg.solve(powers, np.log([asked[name] for name in "abc"])))
            return dict(zip(GAINS, gains, strict=True))

    return Rewritten


def too_strong(rigs):
    """Each rig from random gains above its best: still safe, and with at least 25% more IAE.

    A rig is left out if 200 draws hold no such gains. The ranges still lean toward stronger gains.
    """
    found = []
    for index, rig in enumerate(rigs):
        for factors in np.exp(np.random.default_rng(index).uniform(0, [0.6, 1.2, 1.0], (200, 3))):
            start = {name: rig.best[name] * factor for name, factor in zip(GAINS, factors, strict=True)}
            iae, overshoot = rig.measure(rig.run(start))
            if overshoot < 0.8 * MAX_OVERSHOOT and 1.25 < iae / rig.best_iae < 3:
                found.append(replace(rig, start=start))
                break
    return found
