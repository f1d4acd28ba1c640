"""The process in which `Fmu` simulates. Its one argument is a folder that holds request.json."""

import json
import sys
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    import fmpy

    folder = Path(sys.argv[1])
    request = json.loads((folder / "request.json").read_text())
    # Events would put two rows at one instant.
    np.save(folder / "result.npy", fmpy.simulate_fmu(**request, record_events=False))
