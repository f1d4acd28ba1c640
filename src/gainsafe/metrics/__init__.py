"""Measures of a loop's response, for real, simulated and predicted logs alike. NumPy only."""

import lazy_loader

# __init__.pyi lists the names. Each is loaded on first use, so that reading a spec loads no formula.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
