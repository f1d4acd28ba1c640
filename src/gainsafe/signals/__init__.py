"""Recordings of named signals, and filters on them."""

from gainsafe.signals.recording import Recording

__all__ = ["Recording"]
