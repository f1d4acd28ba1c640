"""A tuning campaign: its spec, its stored record, and the calls that advance it."""

from gainsafe.study.spec import Spec
from gainsafe.study.study import Study, load
from gainsafe.study.validation import Run

__all__ = ["Run", "Spec", "Study", "load"]
