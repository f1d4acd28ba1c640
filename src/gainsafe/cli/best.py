"""`gainsafe best`: the best gains, beside the start's."""

from dataclasses import asdict

from gainsafe.cli.arguments import ConditionWords, SpecPath, named_values
from gainsafe.cli.output import JsonFlag, print_json, print_notes, print_table
from gainsafe.cli.trials import as_json, as_words, exact, label


def command(spec: SpecPath, conditions: ConditionWords = None, json: JsonFlag = False) -> None:
    """Give the best gains that were run and kept every limit, beside the start's."""
    from gainsafe.study import load

    study = load(spec)
    advice = study.recommendation(context=named_values(conditions) or None)
    start = dict(zip(study.space.names, study.space.start.tolist(), strict=True))
    if json:
        return print_json(
            (as_json(advice.trial) or {"number": None, "params": None})
            | {
                "confirmed": advice.confirmed,
                "peak_sensitivity": advice.peak_sensitivity,
                "fragile": advice.fragile,
                "robust": as_json(advice.robust),
                "load_iae": advice.modelled.get("load_iae"),
                "input_noise": advice.modelled.get("input_noise"),
                "modelled": advice.modelled,
                "risk_bound": advice.risk_bound,
                "verification": asdict(advice.verification) if advice.verification else None,
                "start": start,
                "way_back": as_json(advice.way_back),
                "start_modelled": advice.start_modelled,
                "notes": advice.notes,
            }
        )
    if advice.trial is None:
        print("No trial is known to keep every limit yet, so there are no gains to recommend.")
        return print_notes(advice.notes)
    shown = {f"best ({label(advice.trial)})": advice.trial}
    if advice.robust:
        shown[f"robust ({label(advice.robust)})"] = advice.robust
    first, back = advice.start or advice.trial, advice.way_back or advice.trial
    name = "start" if study.space.same(study.space.vector(first.params), study.space.start) else label(first)
    shown[f"{name} (the way back)" if first.number == back.number else name] = first
    gains = [(name, *(exact(t.params[name]) for t in shown.values())) for name in start]
    metrics = [(name, *(t.metrics.get(name) for t in shown.values())) for name in study.spec.shown]
    modelled = [
        (f"{name} (model)", value, *[None] * bool(advice.robust), advice.start_modelled.get(name))
        for name, value in advice.modelled.items()
    ]
    print_table(("", *shown), [*gains, *metrics, *modelled])
    if first.number != back.number:
        print(f"The way back is {label(back)}: {as_words(back.params)}")
    if check := advice.verification:
        print(
            f"These gains failed on {check.failures} of {check.scenarios} fresh draws of the plant. If the "
            f"model holds, their risk is at most {check.risk_bound:.1%}, with "
            f"{100 * check.confidence:g}% confidence."
        )
    if advice.confirmed:
        print("Confirmed: these gains were repeated, and kept every limit each time.")
    return print_notes(advice.notes)
