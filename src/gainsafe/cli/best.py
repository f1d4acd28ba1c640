from gainsafe.cli.arguments import Conditions, SpecPath, named_values
from gainsafe.cli.output import JsonFlag, print_json, print_table
from gainsafe.cli.trials import as_json, exact, label, print_notes


def command(spec: SpecPath, conditions: Conditions = None, json: JsonFlag = False) -> None:
    """Give the best gains that were run and kept every limit, beside the start's."""
    from gainsafe.study import load

    study = load(spec)
    advice = study.recommendation(context=named_values(conditions) or None)
    start = {name: parameter.start for name, parameter in study.spec.parameters.items()}
    if json:
        return print_json(
            (as_json(advice.trial) or {"number": None, "params": None})
            | {
                "confirmed": advice.confirmed,
                "peak_sensitivity": advice.peak_sensitivity,
                "fragile": advice.fragile,
                "robust": as_json(advice.robust),
                "start": start,
                "notes": advice.notes,
            }
        )
    if advice.trial is None:
        return print("No trial has kept every limit yet, so there are no gains to recommend.")
    shown = {f"best ({label(advice.trial)})": advice.trial}
    if advice.robust:
        shown[f"robust ({label(advice.robust)})"] = advice.robust
    before = advice.start.metrics if advice.start else {}
    gains = [(name, *(exact(t.params[name]) for t in shown.values()), exact(start[name])) for name in start]
    metrics = [
        (name, *(t.metrics.get(name) for t in shown.values()), before.get(name)) for name in study.spec.judged
    ]
    print_table(("", *shown, "start (the way back)"), [*gains, *metrics])
    if advice.confirmed:
        print("Confirmed: these gains were repeated, and kept every limit each time.")
    return print_notes(advice.notes)
