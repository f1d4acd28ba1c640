"""The controllers that a spec can declare, and the control laws that they run.

A controller is a description: which parameters it reads, its sample time and its input limits.
`controller.law(params, dt=...)` fills in the numbers. Parameters may be arrays, and the law then
runs that many controllers at once.
"""

from gainsafe.controllers.forms import Form, convert_pid
from gainsafe.controllers.laws import LinearLaw, PidLaw, Polynomials
from gainsafe.controllers.linear import LeadLag, Linear
from gainsafe.controllers.multivariable import Multivariable
from gainsafe.controllers.pid import Pid

Controller = Pid | LeadLag | Linear
Law = PidLaw | LinearLaw

__all__ = [
    "Controller",
    "Form",
    "Law",
    "LeadLag",
    "Linear",
    "LinearLaw",
    "Multivariable",
    "Pid",
    "PidLaw",
    "Polynomials",
    "convert_pid",
]
