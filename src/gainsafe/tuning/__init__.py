"""From one log to gains, with no spec: `tune` finds the loop, `choices` searches, and `files` saves."""

from gainsafe.tuning.choices import Offer, choices_for
from gainsafe.tuning.files import Saved, save
from gainsafe.tuning.flight import TunedFlight, tune_flight
from gainsafe.tuning.one_log import Tuned, tune, tune_spec

__all__ = [
    "Offer",
    "Saved",
    "Tuned",
    "TunedFlight",
    "choices_for",
    "save",
    "tune",
    "tune_flight",
    "tune_spec",
]
