"""The search for the PID in which the stated gains give a logged input."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gainsafe.closed_loop.replay import InputCheck, replay
from gainsafe.closed_loop.replay.causes import moved
from gainsafe.closed_loop.replay.clock import SAME_RATE
from gainsafe.closed_loop.replay.readings import Readings
from gainsafe.controllers import Pid
from gainsafe.controllers.presets import PRESETS
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.detection.acting import find_acting, possible_limits, rounded, unsaturated
from gainsafe.detection.ambiguity import AmbiguityError, Keys, choose, differ
from gainsafe.detection.conventions import COMMON_SCALE, OWN_SCALES, Reading, readings
from gainsafe.detection.derivative import with_filter
from gainsafe.detection.limiting import BETTER, EXACT, completed, with_anti_windup, without_idle_limits
from gainsafe.detection.naming import Stated
from gainsafe.errors import LogError, SpecError
from gainsafe.log import Log
from gainsafe.signals import Recording

_TRIED = 20  # readings that are replayed, the plainest first
_CLEARLY = 0.75  # one more filter or weight must cut the error to this share
_ALIKE = 1.1  # two readings fit alike if their errors are within this factor
_ROUGH = 0.05  # of the input's spread: a larger error is worth a note


class Search:
    """Regression proposes linear PIDs, conventions tie them to the stated gains, and the replay decides."""

    def __init__(self, log: Log, stated: Stated) -> None:
        self.stated, self.gains, self.known = stated, stated.gains, stated.known
        signals = {role: getattr(log, role) for role in ("setpoint", "output", "input")}
        whole = Readings(log.time, signals, (Loop(),), "input")
        self.input, self.setpoint = whole.filled("input"), whole.filled("setpoint")
        filled, dt = Log(log.time, self.setpoint, whole.filled("output")), self.known.get("dt")
        found = find_acting(
            filled, self.input, whole.seen, dt=dt, rate_feedforward="rate_feedforward" in stated.usual
        )
        self.actings = [replace(one, dt=dt or rounded(one.dt, 5)) for one in found]
        self.recording = Recording(log.time, signals | {"input": moved(signals["input"], found[0].delay)})
        self.limits = {"input_limits": list(self.known.get("input_limits", possible_limits(self.input)))}
        self._checks: dict[str, InputCheck] = {}

    def result(self) -> tuple[Keys, list[str]]:
        """The keys of `pid`, and notes on what the log leaves open."""
        rivals, more, check = self._general()
        error = check.error if check and not check.mismatch else np.inf
        plain = error < np.inf and rivals[0].rank < COMMON_SCALE and not self.stated.presets
        # A firmware is named where the names or odd scales point to it, or where it alone explains the log.
        if keys := self._firmware(BETTER * error - EXACT if plain else max(error / BETTER, 5 * EXACT)):
            return keys, list(self._notes(keys, 0))
        if error == np.inf:
            raise LogError(self._failure(check))
        keys = choose([one.keys for one in rivals], self.gains) | more
        if (
            "own" in rivals[0].acting.lags
            and "filter_time" in keys.keys() - self.known.keys() - self.stated.usual.keys()
        ):
            keys = with_filter(keys, self.gains, self.trial, int(np.count_nonzero(np.diff(self.input))))
        if "input_limits" not in self.known:
            keys = without_idle_limits(keys, self.trial)
        keys = with_anti_windup(keys, self.trial)
        return keys, list(self._notes(keys, rivals[0].rank))

    def trial(self, keys: Keys) -> InputCheck:
        if (key := repr(keys)) not in self._checks:
            wiring = Wiring((Loop(controller=Pid(**keys)),))
            self._checks[key] = replay(self.recording, wiring, self.gains).inputs["input"]
        return self._checks[key]

    def _general(self) -> tuple[list[Reading], Keys, InputCheck | None]:
        """The plainest readings that replay about as well as any, the keys that all need, and a check."""
        actings = self.actings if "preset" not in self.known else []
        found = [x for one in actings for x in readings(one, self.gains, self.stated.possible, self.known)]
        found.sort(key=lambda one: (one.rank, one.misfit))
        # Readings of one linear PID differ little, so the plainest stands for them at first.
        firsts = list({id(one.acting): one for one in reversed(found)}.values())
        firsts.sort(key=lambda one: one.rank)
        if not firsts:
            return [], {}, None
        lead, more = self._rivals(firsts, self.limits)[0], self.limits
        if self.trial(lead.keys | more).mismatch and not self.known.keys() & {
            "anti_windup",
            "integral_limits",
        }:
            # The velocity form loses what a limit cuts from a kick, which no other anti-windup resembles.
            other = self._rivals(firsts, velocity := self.limits | {"velocity": True})[0]
            lead = (
                other
                if self.trial(other.keys | velocity).error < self.trial(lead.keys | more).error
                else lead
            )
        for _ in range(2):
            keys, _ = completed(lead.keys | self.limits, self.trial, self.input, lead.acting, self.known)
            more = {key: x for key, x in keys.items() if lead.keys.get(key) != x}
            bound = 3 * self.trial(keys).error + EXACT
            others = (x for x in firsts[:_TRIED] if x.rank < lead.rank + COMMON_SCALE)
            near = [
                x.acting for x in others if x.rank < lead.rank or self.trial(x.keys | more).error <= bound
            ]
            rivals = self._rivals(
                [x for x in found if any(x.acting is one for one in (lead.acting, *near))], more
            )
            settled, lead = rivals[0].acting is lead.acting, rivals[0]
            if settled:
                break
        for key in more.keys() - self.limits.keys():  # it may only have made up for a reading since replaced
            fewer = {other: x for other, x in more.items() if other != key}
            if BETTER * self.trial(lead.keys | fewer).error <= self.trial(lead.keys | more).error:
                more = fewer
        return rivals, more, self.trial(lead.keys | more)

    def _rivals(self, pool: list[Reading], more: Keys) -> list[Reading]:
        """Of the lowest rank that replays about as well as any, those as good as its best, the best first."""
        tried: list[tuple[Reading, InputCheck]] = []
        for reading in pool[:_TRIED]:
            if any(check.error < EXACT and one.rank < reading.rank for one, check in tried):
                break
            tried.append((reading, self.trial(reading.keys | more)))
        tried = [pair for pair in tried if not pair[1].mismatch and pair[1].factor == 1] or tried

        def beaten(one: Reading, error: float) -> bool:
            """Scales fit anything a little better, such as a gain's rounding, so they must do far better."""
            return any(
                check.error + EXACT / 2
                < error * (BETTER if other.rank >= one.rank + COMMON_SCALE else _CLEARLY)
                for other, check in tried
            )

        rank = min(one.rank for one, check in tried if not beaten(one, check.error))
        own = sorted((pair for pair in tried if pair[0].rank == rank), key=lambda pair: pair[1].error)
        return [one for one, check in own if check.error <= _ALIKE * own[0][1].error + EXACT / 2]

    def _firmware(self, bound: float) -> Keys | None:
        # The general keys find the others.
        special = [name for name, x in PRESETS.items() if x.scale or "functional_range" in x.keys]
        names = (self.stated.presets or special) if bound > 0 else []
        checks = [(keys, self.trial(keys)) for name in names for keys in self._declared(name)]
        fits = [
            (keys, x.error) for keys, x in checks if not x.mismatch and x.factor == 1 and x.error <= bound
        ]
        if not fits:
            return None
        least = min(error for _, error in fits)
        best, *others = (keys for keys, error in fits if BETTER * error <= least + EXACT / 2)
        rate = {"dt": self.actings[0].dt}
        for other in others:
            if other["preset"] != best["preset"] and differ(rate | best, rate | other, self.gains):
                raise AmbiguityError(best, other)
        return best

    def _declared(self, preset: str) -> Iterator[Keys]:
        """The preset as it is, and with the sample time and the limits that the log shows."""
        own, acting = Pid(preset=preset), self.actings[-1]
        rates: list[Keys] = [{}] if own.dt and own.dt < SAME_RATE * acting.dt else []
        rates += [{"dt": acting.dt}] if abs((own.dt or 0) / acting.dt - 1) > 0.002 else []
        for rate in rates:
            keys = {"preset": preset, **self.stated.usual, **rate, **self.known}
            try:
                if set(Pid(**keys).parameters(self.gains)) != set(self.gains):
                    continue
            except SpecError:  # it has other gains
                continue
            yield keys
            if self.stated.presets and self.trial(keys).error > EXACT:
                shown = zip(self.limits["input_limits"], own.input_limits or (-np.inf, np.inf), strict=True)
                limited = keys | {"input_limits": [x if np.isfinite(x) else usual for x, usual in shown]}
                yield without_idle_limits(limited, self.trial) if own.input_limits is None else limited
                yield completed(keys, self.trial, self.input, acting, self.known)[0]

    def _failure(self, check: InputCheck | None) -> str:
        acting = self.actings[-1]
        shown = ", ".join(f"{x} {acting.gains[x]:.3g}" for x in ("kp", "ki", "kd") if acting.shows(x))
        return (
            "No PID with these gains gives the logged input"
            + (f": {check.mismatch} " if check else ". ")
            + (f"In parallel form and seconds, the log comes nearest to {shown}. " if shown else "")
            + "Check the columns, and give every gain that ran; or declare the controller yourself."
        )

    def _notes(self, keys: Keys, rank: int) -> Iterator[str]:
        if zero := [name for name, value in self.gains.items() if value == 0]:
            yield f"With {' and '.join(zero)} at 0, the log cannot show how that term is scaled or filtered."
        if "preset" not in keys:
            if keys.get("filter_time") not in (None, *self.gains) and "filter_time" not in self.known:
                yield "The derivative's filter is taken as a fixed time. If it is td / N, give filter_ratio."
            if keys.get("filter_ratio") not in (None, *self.gains) and "filter_ratio" not in self.known:
                yield "The derivative's filter is taken as td / N. If it is a fixed time, give filter_time."
            if rank >= OWN_SCALES:
                yield "Each gain has a scale of its own, which hides the rule of integration."
            if not np.isfinite(keys.get("input_limits", np.inf)).all():
                yield "The log does not reach both of the input's limits. Put them in input_limits."
            if not ((np.diff(self.setpoint) != 0) & unsaturated(self.input)[1:]).any():
                yield "No step leaves the input free, so a weight or a filter on the set-point may be missed."
        if (error := self.trial(keys).error) > _ROUGH:
            yield f"This PID misses {error:.0%} of the input. If it is faster than the log, give its dt."
