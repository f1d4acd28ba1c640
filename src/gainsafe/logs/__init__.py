"""Reads logs as people save them. Each format's library is imported only when a file needs it."""

import lazy_loader

# __init__.pyi lists the names. Each is loaded on first use, so that reading a spec loads no reader.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
