"""The controllers that a spec can declare, and the control laws that they run.

A controller is a description: which parameters it reads, its sample time and its input limits.
`controller.law(params, dt=...)` fills in the numbers. Parameters may be arrays, and the law then
runs that many controllers at once.
"""

from gainsafe.controllers.filters import Filter
from gainsafe.controllers.forms import Form, convert_pid
from gainsafe.controllers.gains import Scale
from gainsafe.controllers.laws import LinearLaw, Polynomials
from gainsafe.controllers.linear import LeadLag, Linear
from gainsafe.controllers.multivariable import Multivariable
from gainsafe.controllers.pid import Pid
from gainsafe.controllers.pid_law import PidLaw

Controller = Pid | LeadLag | Linear
Law = PidLaw | LinearLaw

__all__ = [
    "Controller",
    "Filter",
    "Form",
    "Law",
    "LeadLag",
    "Linear",
    "LinearLaw",
    "Multivariable",
    "Pid",
    "PidLaw",
    "Polynomials",
    "Scale",
    "convert_pid",
]
