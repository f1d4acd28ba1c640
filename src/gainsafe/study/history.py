"""Judges the record against today's spec: which runs are safe, and the evidence for a strategy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from statistics import fmean

import numpy as np

from gainsafe.controllers.wiring import Wiring
from gainsafe.signals import Recording
from gainsafe.space import Params, Space
from gainsafe.strategies import rules
from gainsafe.strategies.evidence import Evidence, Limit, Observation
from gainsafe.study import support
from gainsafe.study.limits import bounds, breaches
from gainsafe.study.normalisation import Comparable, comparable
from gainsafe.study.records import Entry, Result
from gainsafe.study.spec import Spec
from gainsafe.trial import Interval, Progress


@dataclass(frozen=True, eq=False)
class History:
    """One revision of the record. Nothing here changes, and nothing here needs a model."""

    spec: Spec
    specs_seen: int
    entries: tuple[Entry, ...]
    manual: Mapping[int, Result]  # the tests in manual mode, by the id of their result
    manual_edited: int  # the id of the last result that added or dropped one
    prior: tuple[Observation, ...]
    read: Callable[[int, Wiring], Recording]
    replay: Callable[[Sequence[Entry], Wiring], Mapping[int, support.Checks]]

    @cached_property
    def results(self) -> dict[int, Result]:
        """By trial number, without the discarded."""
        return {e.number: e.result for e in self.entries if e.result and e.result.kind != "discarded"}

    @cached_property
    def pending(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.result is None)

    @cached_property
    def wiring(self) -> Wiring:
        """The spec's, with the columns joined that the latest log shows to be one."""
        logged = [*self.manual.values(), *(result for result in self.results.values() if result.excitation)]
        return self.spec.wired(logged[-1].aliases if logged else {})

    @cached_property
    def reference(self) -> Result | None:
        """The first whole log, on whose test the others are judged."""
        logged = [r for r in self.results.values() if r.kind == "measured" and r.excitation]
        return min(logged, key=lambda result: (bool(result.unsafe), bool(result.incomplete)), default=None)

    @cached_property
    def comparable(self) -> dict[int, Comparable]:
        """Each finished run's metrics, as on the reference's test."""
        return {n: comparable(r, self.reference) for n, r in self.results.items() if r.kind == "measured"}

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        """The objective and limits that come from the model. One that the user tells is theirs."""
        told = {name for result in self.results.values() for name in result.told}
        return tuple(name for name in self.spec.modelled if name not in told)

    @cached_property
    def progress(self) -> Progress:
        """As the latest proposal saw it. An edit to the spec reopens the search."""
        latest = next((entry.plan for entry in reversed(self.entries) if entry.plan.origin != "added"), None)
        return latest.progress if latest and latest.specs_seen == self.specs_seen else "searching"

    @cached_property
    def start(self) -> Params | None:
        """The spec's, or else the first gains that did not fail: the model's, or with none an added run's."""
        if self.spec.space.scaled:
            return self.spec.space.params(self.spec.space.start)
        for entry in self.entries:
            result, eligible = entry.result, entry.plan.origin != "added" or not self.spec.models_plant
            sound = result and result.kind == "measured" and not result.unsafe
            if eligible and (not result or (sound and not any(breaches(self._fixed, result.metrics)))):
                return entry.params
        return None

    @cached_property
    def space(self) -> Space:
        return self.spec.space_from(self.start)

    @cached_property
    def start_runs(self) -> list[int]:
        """The trials that ran the start's gains."""
        runs = [n for n in self.results if n not in self.attribution.doubts or self._failed_outright(n)]
        if self.start is None or not runs:
            return []
        values = np.array([self.space.vector(self.entries[number - 1].params) for number in runs])
        return [n for n, same in zip(runs, self.space.same(values, self.space.start), strict=True) if same]

    @cached_property
    def baseline_runs(self) -> list[int]:
        """The runs that ratios refer to: the start's or, while it has no sound one, its stand-ins."""
        stand_ins = [e.number for e in self.entries if e.plan.origin == "start" or e.plan.uncapped]
        sound = {n for n in self.comparable if not self._failed_outright(n)} - self.attribution.doubts.keys()
        return [n for n in self.start_runs if n in sound] or [n for n in stand_ins if n in sound]

    def baseline(self, metric: str) -> float | None:
        """A metric's mean over the runs that ratios refer to."""
        found = [self.comparable[number].metrics.get(metric) for number in self.baseline_runs]
        return fmean(values) if (values := [value for value in found if value is not None]) else None

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """A ratio is left out until the start has a measured value."""
        limits = self.spec.limits.items()
        return tuple(x for name, limit in limits for x in bounds(name, limit, self.baseline(name)))

    @cached_property
    def broken(self) -> dict[int, tuple[str, ...]]:
        """Each finished run's breaches. A test that was only roughly scaled is also judged as measured."""
        found = {}
        for number, scaled in self.comparable.items():
            result = self.results[number]
            as_measured = () if scaled.alike else tuple(breaches(self._fixed, result.metrics))
            found[number] = (*result.unsafe, *(as_measured or breaches(self.limits, scaled.metrics)))
        return found

    @cached_property
    def inconclusive(self) -> dict[int, str]:
        """The runs that look safe but are no evidence for their gains, with the reason.

        The start's safety rests on the owner's word, so its log need not show everything.
        """
        measured = [limit for limit in self.limits if limit.metric not in self.modelled]
        found, start_runs = {}, set(self.start_runs)
        for number in (number for number, broken in self.broken.items() if not broken):
            gaps = support.unshown(self.results[number], self.comparable[number].metrics, measured)
            if reason := self.attribution.doubts.get(number) or (
                number not in start_runs and next(gaps, None)
            ):
                found[number] = reason
        return found

    @cached_property
    def ringing(self) -> set[int]:
        """The runs with too little damping to be evidence of safety. The strategy still learns from them.

        If the start rings too, that is the machine's nature, and its owner has vouched for it.
        """
        found = {number for number, result in self.results.items() if result.ringing}
        return found if found.isdisjoint(self.start_runs) else set()

    @cached_property
    def observations(self) -> tuple[Observation, ...]:
        """Trials that say something about their gains."""
        return tuple(self._observation(number) for number in self.results if number not in self.inconclusive)

    @cached_property
    def safe_trials(self) -> list[Observation]:
        """Those that a proposal may step from, under any conditions."""
        return rules.safe_trials(self.space, self.observations)

    def evidence(self, context: Mapping[str, float]) -> Evidence:
        spec, ranges = self.spec, self.spec.conditions
        set_aside = sorted({*self.inconclusive, *self.attribution.doubts} - self.attribution.copies)
        logged = [self.entries[number - 1] for number in set_aside if self.results[number].excitation]
        tests = [(row, result.context) for row, result in self.manual.items()]
        tests += [(entry.result_id, entry.plan.context) for entry in logged]
        return Evidence(
            space=self.space,
            objective=spec.objective,
            maximize=spec.maximizes,
            limits=self.limits,
            history=self.observations,
            seed=spec.seed,
            pending=tuple(e.params for e in self.entries if not e.result or e.number in self.inconclusive),
            wiring=self.wiring,
            tests=tuple(self._reader(row) for row, at in tests if rules.same_conditions(context, at, ranges)),
            conditions=ranges,
            context=context,
            prior=self.prior,
            safeopt=spec.safeopt,
        )

    @cached_property
    def _fixed(self) -> tuple[Limit, ...]:
        """The limits that are no ratios."""
        return tuple(x for name, limit in self.spec.limits.items() for x in bounds(name, limit, None))

    @cached_property
    def attribution(self) -> support.Attribution:
        """Which logs fit the gains that they are filed under."""
        logged = [self.entries[number - 1] for number, result in self.results.items() if result.excitation]
        checks = self.replay(logged, self.wiring) if logged and self.wiring.blocks else {}
        return support.attribute(self.spec.space, logged, checks)

    def _failed_outright(self, number: int) -> bool:
        return self.results[number].kind == "aborted" or bool(self.results[number].unsafe)

    def _reader(self, result_id: int) -> Callable[[], Recording]:
        return cache(partial(self.read, result_id, self.wiring))

    def predicted(self, entry: Entry) -> dict[str, Interval]:
        """What was predicted for a trial; nothing, if it ran with other gains than were planned."""
        as_planned = entry.params is entry.plan.params or self.space.same(
            self.space.vector(entry.params), self.space.vector(entry.plan.params)
        )
        return dict(entry.plan.predicted) if as_planned else {}

    def _observation(self, number: int) -> Observation:
        """A failure counts against its stated gains even if it seems to have run with others."""
        entry, result = self.entries[number - 1], self.results[number]
        own = number not in self.attribution.doubts
        usable = own and not self._failed_outright(number)
        scaled = self.comparable[number] if usable else Comparable({}, {}, True)
        recording = self._reader(entry.result_id) if own and result.excitation else None
        return Observation(
            number=number,
            params=entry.params,
            safe=usable and not self.broken[number] and number not in self.ringing,
            metrics={name: value for name, value in scaled.metrics.items() if value is not None},
            noise={name: value for name, value in scaled.noise.items() if value is not None},
            told=frozenset(result.told),
            recording=recording,
            incomplete=frozenset(result.incomplete),
            predicted=self.predicted(entry) if scaled.alike else {},
            origin=entry.plan.origin,
            context=entry.plan.context,
        )
