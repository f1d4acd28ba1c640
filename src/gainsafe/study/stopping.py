"""Why `ask` may give no gains. Each check raises StudyError, and names what would let it go on."""

import math

from gainsafe.errors import StudyError
from gainsafe.metrics.names import split_key
from gainsafe.space import Params
from gainsafe.strategies import rules
from gainsafe.strategies.evidence import PEAK_SENSITIVITY
from gainsafe.study.assessment import Assessment
from gainsafe.study.history import History
from gainsafe.study.limits import breaches
from gainsafe.study.trials import trial_of

_MAX_INCONCLUSIVE = 3  # in a row; one is a slip, and three are a fault that further trials would share
_ERRORS = ("iae", "ise", "itae", "rms_error", "max_error", "overshoot", "steady_state_error", "settling_time")
_COSTS = (*_ERRORS, "oscillations", "load_iae", "input_noise", "balanced", PEAK_SENSITIVITY)
_MERITS = ("score", "gentle_score", "damping", "gain_margin", "phase_margin", "delay_margin")


def check_objective(history: History) -> None:
    """Refuses a search for the worst control.

    A user's own metric may have a name like "score", so that is questioned only once a log gives it.
    """
    spec = history.spec
    name, metric = spec.objective, split_key(spec.objective)[1]
    built_in = name in history.modelled or any(
        name in r.metrics and name not in r.told for r in history.results.values()
    )
    if (spec.maximizes and metric in _COSTS) or (not spec.maximizes and metric in _MERITS and built_in):
        wrong, right = ("maximize", "minimize") if spec.maximizes else ("minimize", "maximize")
        raise StudyError(
            f'The spec says {wrong} = "{name}", which would search for the worst control. Did you mean '
            f'{right} = "{name}"? If it is a measure of your own, give it another name.'
        )


def check_conclusive(history: History) -> None:
    """Stops the search after several inconclusive trials in a row."""
    told = sorted(
        (history.entries[number - 1] for number in history.results), key=lambda entry: entry.result_id
    )
    latest = told[-_MAX_INCONCLUSIVE:]
    fruitless = [e for e in latest if e.number in history.inconclusive and e.plan.origin != "added"]
    if len(fruitless) == _MAX_INCONCLUSIVE and latest[-1].plan.specs_seen == history.specs_seen:
        raise StudyError(
            f"The last {_MAX_INCONCLUSIVE} trials are no evidence for their gains, so the search stops. "
            f"Trial {latest[-1].number}: {history.inconclusive[latest[-1].number]} Then correct those "
            "trials or the spec, or go on with `ask --confirm`."
        )


def check_first_gains(assessment: Assessment) -> None:
    """With no safe trial to step from, only a model of the plant can give gains."""
    history = assessment.history
    if assessment.has_recordings:
        return
    if not history.start_runs:
        missing = ", ".join(name for name, p in history.spec.parameters.items() if p.start is None)
        declare = "" if history.spec.models_plant else "declare the controller under [[loops]], and "
        raise StudyError(
            f"There is no start for {missing}. Give gains that are known to be safe, as in "
            f"kp = {{ start = 2, low = 0.1, high = 50 }}. Or {declare}add a log to learn the plant from: "
            "a test in manual mode (`add SPEC LOG --manual`), or a run with its gains."
        )
    start = trial_of(history, history.start_runs[-1])
    fault = f"broke a limit: {'; '.join(start.broken)}" if start.broken else "was aborted"
    raise StudyError(
        f"The start (trial {start.number}) {fault}. With no safe gains to search from, the study stops. "
        "Set a safer start in the spec, loosen the limit, or correct the trial if it was told wrongly."
    )


def check_proposal(assessment: Assessment, params: Params, *, uncapped: bool) -> None:
    """A limit that comes from the model holds whichever strategy chose the gains."""
    history, space = assessment.history, assessment.history.space
    if reason := assessment.unchecked(params, as_start=uncapped):
        raise StudyError(f"{reason} The search stops until then.")
    failed = (
        x
        for x in assessment.familiar
        if not x.safe and space.same(space.vector(x.params), space.vector(params))
    )
    if uncapped and (same := next(failed, None)):
        raise StudyError(
            f"The model gives the gains of trial {same.number} again, which failed. Tell that trial "
            "again with its log, or set a start that is known to be safe."
        )
    objective, limits = assessment.evidence.objective, assessment.modelled_limits
    names = [*(limit.metric for limit in limits), *[objective] * (objective in history.modelled)]
    (expected,) = assessment.expected([params], names)
    if objective in history.modelled and objective not in expected:
        raise StudyError(
            f"The logs so far give no model of the plant that can predict {objective}. Add a log with the "
            "input and a set-point step well above the noise, or a test in manual mode."
        )
    for limit in limits:
        if not (breach := next(breaches([limit], expected), None)):
            continue
        # A start outside the limit may be led back, so a step is allowed if it gains on every safe trial.
        safe = [seen.params for seen in rules.safe_trials(space, assessment.familiar)]
        margins = [
            limit.margin(row.get(limit.metric, math.nan)) for row in assessment.expected(safe, [limit.metric])
        ]
        if not margins or not limit.margin(expected[limit.metric]) > max(margins):
            raise StudyError(
                f"No gains within reach keep every limit: at the best that were found, {breach}. Loosen that "
                "limit, widen the bounds, or add a log that shows the plant better."
            )
