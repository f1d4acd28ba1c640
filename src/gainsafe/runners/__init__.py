"""Experiments for `Study.run` beyond a plain function, a guard for live loops, and many studies at once."""

from gainsafe.runners.campaign import Finished, campaign
from gainsafe.runners.command import Command
from gainsafe.runners.fmu import Fmu
from gainsafe.runners.guard import Guard
from gainsafe.runners.system import StepTest

__all__ = ["Command", "Finished", "Fmu", "Guard", "StepTest", "campaign"]
