"""Judges the record against the spec as it stands: each trial's state, and the evidence for a strategy."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from statistics import fmean

from gainsafe.controllers.wiring import Wiring
from gainsafe.signals import Recording
from gainsafe.space import Params
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Evidence, Limit, Observation
from gainsafe.study.normalisation import rescaled
from gainsafe.study.recordings import LoopViews
from gainsafe.study.records import Entry, Metrics, Result
from gainsafe.study.spec import Spec
from gainsafe.trial import Progress, State, Trial

_UNMEASURED = {"aborted": State.ABORTED, "discarded": State.DISCARDED}


def point(params: Params) -> tuple[str, ...]:
    """Equal for two sets of gains that differ by rounding error alone."""
    return tuple(f"{params[name] + 0.0:.9g}" for name in sorted(params))


class History:
    """One revision of the record. Nothing here changes."""

    def __init__(
        self,
        spec: Spec,
        specs_seen: int,
        entries: Sequence[Entry],
        read: Callable[[int, Wiring], Recording],
        prior: tuple[Observation, ...] = (),
    ) -> None:
        self.spec, self.entries, self._read, self._prior = spec, tuple(entries), read, prior
        self.specs_seen = specs_seen
        self._results = {e.number: e.result for e in entries if e.result and e.result.kind != "discarded"}
        self._measured = {number: r for number, r in self._results.items() if r.kind == "measured"}
        self.start = spec.space.params(spec.space.start)

    @cached_property
    def wiring(self) -> Wiring:
        """The spec's, with the columns joined that the latest log shows to be one."""
        logged = [result for result in self._results.values() if result.excitation]
        return self.spec.wired(logged[-1].aliases if logged else {})

    @cached_property
    def reference(self) -> Result | None:
        """The first logged run, whose steps the others are scaled to."""
        return next((result for result in self._measured.values() if result.excitation), None)

    @cached_property
    def comparable(self) -> dict[int, Metrics]:
        """The metrics that are judged, by trial number."""
        return {number: rescaled(r, r.metrics, self.reference) for number, r in self._measured.items()}

    @cached_property
    def start_runs(self) -> list[int]:
        """The trials that ran the start's gains."""
        start = point(self.start)
        return [number for number in self._results if point(self.entries[number - 1].plan.params) == start]

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """A limit relative to the start is left out until the start has a value."""
        return tuple(limit for name in self.spec.limits for limit in self._limits_on(name))

    @property
    def trials(self) -> list[Trial]:
        return [self.trial(entry.number) for entry in self.entries]

    @cached_property
    def progress(self) -> Progress:
        """As the latest proposal saw it. An edit to the spec reopens the search."""
        latest = next((entry.plan for entry in reversed(self.entries) if entry.plan.origin != "added"), None)
        return latest.progress if latest and latest.specs_seen == self.specs_seen else "searching"

    @cached_property
    def pending(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.result is None)

    @cached_property
    def observations(self) -> tuple[Observation, ...]:
        """Trials that say something about their gains."""
        return tuple(self._observation(number) for number in self._results if number not in self._doubted)

    def evidence(self, context: Mapping[str, float]) -> Evidence:
        spec = self.spec
        unproven = (entry for entry in self.entries if entry.result is None or entry.number in self._doubted)
        return Evidence(
            space=spec.space,
            objective=spec.objective,
            maximize=spec.maximizes,
            limits=self.limits,
            history=self.observations,
            seed=spec.seed,
            pending=tuple(entry.plan.params for entry in unproven),
            wiring=self.wiring,
            conditions={name: (span.low, span.high) for name, span in spec.context.items()},
            context=context,
            prior=self._prior,
            safeopt=spec.safeopt,
        )

    def baseline(self, metric: str) -> float | None:
        """The start's mean value. After the start is edited, the old one serves until the new one has run."""
        earlier = [entry.number for entry in self.entries if entry.plan.origin == "start"]
        for runs in (self.start_runs, earlier):
            sound = [
                number for number in runs if number in self._measured and not self._measured[number].unsafe
            ]
            values = [value for number in sound if (value := self.comparable[number].get(metric)) is not None]
            if values:
                return fmean(values)
        return None

    def _limits_on(self, metric: str) -> Iterator[Limit]:
        limit = self.spec.limits[metric]
        for fixed, ratio, upper in ((limit.max, limit.max_ratio, True), (limit.min, limit.min_ratio, False)):
            bounds = [] if fixed is None else [fixed]
            if ratio is not None and (start := self.baseline(metric)) is not None:
                bounds.append(start + (ratio - 1) * abs(start))  # above 1 means higher, whatever the sign
            if bounds:
                yield Limit(metric, min(bounds) if upper else max(bounds), upper)

    @cached_property
    def _broken(self) -> dict[int, tuple[str, ...]]:
        return {
            number: (*r.unsafe, *self._breaches(self.comparable[number]))
            for number, r in self._measured.items()
        }

    def _breaches(self, metrics: Metrics) -> Iterator[str]:
        for limit in self.limits:
            if limit.metric == PEAK_SENSITIVITY or limit.metric not in metrics:
                continue
            value = metrics[limit.metric]
            if limit.margin(math.inf if value is None else value) < 0:
                shown = "was never reached" if value is None else f"is {value:.4g}"
                side = "above" if limit.upper else "below"
                yield f"{limit.metric} {shown}, {side} its limit of {limit.bound:.4g}"

    @cached_property
    def _doubted(self) -> dict[int, int]:
        """Safe-looking trials whose log repeats that of other gains, with the trial that it repeats."""
        first: dict[str, int] = {}
        doubted = {}
        for number, result in self._measured.items():
            twin = first.setdefault(result.trace, number) if result.trace else number
            ours, theirs = (self.entries[n - 1].plan.params for n in (number, twin))
            if twin != number and not self._broken[number] and point(ours) != point(theirs):
                doubted[number] = twin
        return doubted

    def trial(self, number: int) -> Trial:
        entry = self.entries[number - 1]
        plan, result = entry.plan, entry.result
        broken = self._broken.get(entry.number, ())
        state = State.PENDING
        if result:
            state = _UNMEASURED.get(result.kind, State.BROKE_LIMIT if broken else State.DONE)
        return Trial(
            number=entry.number,
            params=dict(plan.params),
            state=state,
            metrics=dict(result.metrics) if result else {},
            predicted=dict(plan.predicted),
            context=dict(plan.context),
            origin=plan.origin,
            progress=plan.progress,
            worker=plan.worker,
            source=result.source if result else None,
            broken=broken,
            notes=(*plan.notes, *(result.notes if result else ()), *self._remarks(entry)),
        )

    def _remarks(self, entry: Entry) -> Iterator[str]:
        if entry.number not in self._measured:
            return
        metrics = self.comparable[entry.number]
        if metrics != self._measured[entry.number].metrics:
            yield "Its steps differ from the first log's, so its integrals are judged as if on those steps."
        if twin := self._doubted.get(entry.number):
            yield (
                f"Its log is identical to that of trial {twin}, which had other gains, so it is not taken as "
                "evidence. Check that the rig received the gains and that this is the right log."
            )
            return
        for name in self.spec.judged:
            value, expected = metrics.get(name), entry.plan.predicted.get(name)
            if value is None or expected is None:
                continue
            slack = max((expected.high - expected.low) / 2, 0.02 * abs(value))
            if not expected.low - slack <= value <= expected.high + slack:
                span = f"{expected.low:.4g} to {expected.high:.4g}"
                yield f"Surprise: {name} is {value:.4g}, but was predicted at {span}."

    def _observation(self, number: int) -> Observation:
        entry, result = self.entries[number - 1], self._results[number]
        usable = number in self._measured and not result.unsafe
        metrics, noise = (
            (self.comparable[number], rescaled(result, result.noise, self.reference)) if usable else ({}, {})
        )
        recording = cache(partial(self._read, entry.result_id, self.wiring)) if result.excitation else None
        return Observation(
            number=number,
            params=entry.plan.params,
            safe=usable and not self._broken[number],
            metrics={name: value for name, value in metrics.items() if value is not None},
            noise={name: value for name, value in noise.items() if value is not None},
            told=frozenset(result.told),
            logs=LoopViews(recording, self.wiring) if recording else {},
            recording=recording,
            predicted=entry.plan.predicted,
            origin=entry.plan.origin,
            context=entry.plan.context,
        )
