"""Ways to choose the next trial. Each is a pure function of an `Evidence`, with no I/O: see `base`."""
