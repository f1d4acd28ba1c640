import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import gainsafe as gs


@st.composite
def parameter(draw):
    scale = 10.0 ** draw(st.integers(-3, 3))
    return draw(
        st.sampled_from(
            [
                {"start": scale, "low": scale / 20, "high": scale * 40},
                {"start": -scale, "low": -scale * 40, "high": -scale / 20},
                {"start": 0, "low": 0, "high": scale},
                {"start": scale, "low": -scale, "high": scale},
                {"start": 4, "low": 1, "high": 60, "integer": True},
            ]
        )
    )


specs = st.fixed_dictionaries(
    {
        "minimize": st.just("cost"),
        "seed": st.integers(0, 99),
        "max_factor": st.sampled_from([1.3, 3]),
        "strategy": st.sampled_from(["scores", "safeopt"]),
        "parameters": st.dictionaries(st.sampled_from("abc"), parameter(), min_size=1),
        "limits": st.just({"cost": {"max_ratio": 1.5}}),
    }
)
events = st.lists(st.sampled_from(["tell", "tell", "tell", "abort", "discard"]), min_size=4, max_size=5)


def advance(study, event):
    trial = study.ask()
    spans = study.spec.parameters
    cost = 1 + sum(((trial.params[name] - p.low) / (p.high - p.low) - 0.4) ** 2 for name, p in spans.items())
    if event == "discard":
        return study.discard(trial)
    return study.tell(trial, aborted=True) if event == "abort" else study.tell(trial, {"cost": cost})


def within_cap(value, anchor, bounds, factor):
    ends = sorted([anchor / factor, anchor * factor])
    spans_zero = bounds["low"] <= 0 <= bounds["high"]
    near = spans_zero and abs(value - anchor) <= 0.05 * (bounds["high"] - bounds["low"]) * (1 + 1e-12)
    return near or ends[0] <= value <= ends[1]


@given(specs, events)
def test_proposals_keep_the_bounds_and_the_cap_from_a_safe_trial(spec, events):
    study = gs.Study.create(spec)
    safe = [advance(study, "tell").params]
    for event in events:
        trial = advance(study, event)
        spans = spec["parameters"].items()
        assert all(p["low"] <= trial.params[name] <= p["high"] for name, p in spans)
        assert all(isinstance(trial.params[name], int) for name, p in spans if p.get("integer"))
        reached = [
            [within_cap(trial.params[n], at[n], p, spec["max_factor"]) for n, p in spans] for at in safe
        ]
        assert np.all(reached, axis=1).any()
        safe += [trial.params] * (trial.state == "done")


@settings(max_examples=8)
@given(specs, events)
def test_a_study_reopened_before_every_call_equals_an_unbroken_one(spec, events):
    unbroken = gs.Study.create(spec)
    with tempfile.TemporaryDirectory() as folder:
        path = gs.Study.create(spec, Path(folder) / "study.db").path
        for event in ["tell", *events]:
            gs.Study.open(path).ask()
            assert advance(gs.Study.open(path), event) == advance(unbroken, event)
