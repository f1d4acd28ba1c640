"""A tuning campaign: its spec, its stored record, and the calls that advance it."""

from gainsafe.study.runs import Run
from gainsafe.study.spec import Spec
from gainsafe.study.study import Study, load

__all__ = ["Run", "Spec", "Study", "load"]
