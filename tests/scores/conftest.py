import numpy as np
import pytest

import gainsafe as gs


@pytest.fixture
def tune():
    """Runs a study on `rig(**gains) -> metrics`, where None is an abort. Ranges are (start, low, high)."""

    def run(rig, ranges, limits=None, *, trials, noise=0.0, **spec):
        keys = ("start", "low", "high", "integer")
        parameters = {name: dict(zip(keys, row, strict=False)) for name, row in ranges.items()}
        goal = {} if {"minimize", "maximize"} & set(spec) else {"minimize": "cost"}
        study = gs.Study.create({"parameters": parameters, "limits": limits or {}} | goal | spec)
        rng = np.random.default_rng(0)
        for _ in range(trials):
            trial = study.ask()
            true = rig(**trial.params)
            if true is None:
                study.tell(trial, aborted=True)
            else:
                study.tell(trial, {name: v and v * (1 + noise * rng.normal()) for name, v in true.items()})
        return study

    return run
