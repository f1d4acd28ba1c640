"""Finds a loop's columns and its controller from a log."""

from gainsafe.detection.ambiguity import AmbiguityError
from gainsafe.detection.detecting import Detection, detect

__all__ = ["AmbiguityError", "Detection", "detect"]
