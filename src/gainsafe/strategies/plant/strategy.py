"""Proposes the next trial: from the plant model where it can be trusted, else from the scores."""

import math

from gainsafe.metrics import combine
from gainsafe.strategies.evidence import Evidence, Proposal
from gainsafe.strategies.plant.model import Model
from gainsafe.strategies.plant.predicting import intervals
from gainsafe.strategies.plant.stepping import SHORT_STEP, anchors, choose, surprise
from gainsafe.threads import on_one_thread

_LOST = 0.2  # the share of the draws that may break a limit at the safest gains found
_MAX_FAILURES = 2  # of the last four trials


@on_one_thread
def propose(evidence: Evidence) -> Proposal:
    model = Model(evidence)
    if reasons := _reasons_to_hand_over(model):
        return _hand_over(model, reasons)
    if reason := _blind_spot(model):
        return _hand_over(model, [reason], checked=True)
    doubts = [*model.reasons("doubt"), *filter(None, [surprise(model)])]
    choice = choose(model, short=bool(doubts))
    notes = [
        *model.notes,
        *(f"{doubt} So no gain changes by more than {SHORT_STEP} times." for doubt in doubts),
    ]
    if choice.breaking > _LOST:
        return _hand_over(
            model, ["The plant model is too unsure to pass any gains, even some that were safe."]
        )
    if failing := max(choice.breaking, choice.fragile):
        notes.append(
            f"No gains in reach pass on every scenario. These fail on {math.ceil(100 * failing)}% of them, "
            "and do no worse than the trial that they start from."
        )
    predicted = intervals(model, choice.values, combine(choice.draws))
    return Proposal(model.space.params(choice.values), "plant", predicted, choice.progress, tuple(notes))


def _reasons_to_hand_over(model: Model) -> list[str]:
    if not model.usable:
        return model.reasons("refusal") or ["No loop declares its controller."]
    if not anchors(model):
        return ["No trial under these conditions has kept every limit."]
    failed = [seen.number for seen in model.history[-4:] if seen.origin == "plant" and not seen.safe]
    if len(failed) >= _MAX_FAILURES:
        return [f"The plant model passed trials {failed[0]} and {failed[1]}, and both failed."]
    return []


def _blind_spot(model: Model) -> str | None:
    """Why the model can veto a trial but not choose one."""
    if reasons := model.reasons("veto_only"):
        return reasons[0]
    if model.evidence.objective not in model.predictable:
        return f"The plant model cannot predict {model.evidence.objective}."
    read = {column for loop in model.loops for column in loop.columns}
    space = model.space
    if unread := [
        name for k, name in enumerate(space.names) if k not in read and space.low[k] < space.high[k]
    ]:
        return f"No declared controller reads {unread[0]}, so the plant model cannot tell what it does."
    return None


def _hand_over(model: Model, reasons: list[str], *, checked: bool = False) -> Proposal:
    from gainsafe.strategies.plant import handover

    return handover.checked(model, reasons[0]) if checked else handover.unchecked(model, reasons)
