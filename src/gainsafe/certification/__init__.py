"""The lowest gains that keep a tracking error within its bound, from dynamics data and with a certificate."""

from gainsafe.certification.certificate import Certificate
from gainsafe.certification.certifying import certify, recheck
from gainsafe.certification.computed_torque import computed_torque
from gainsafe.certification.differentiation import learn_from_log
from gainsafe.certification.dynamics import Dynamics, learn
from gainsafe.certification.error_model import ErrorModel, Functions, Samples
from gainsafe.certification.exporting import export_c
from gainsafe.certification.gaussian import GaussianError
from gainsafe.certification.law import ControlLaw, Lyapunov, LyapunovTerms, Point
from gainsafe.certification.linearization import feedback_linearization
from gainsafe.certification.loop import ClosedLoop
from gainsafe.certification.prior import Mechanism, Prior
from gainsafe.certification.problem import Problem
from gainsafe.space import Parameter

__all__ = [
    "Certificate",
    "ClosedLoop",
    "ControlLaw",
    "Dynamics",
    "ErrorModel",
    "Functions",
    "GaussianError",
    "Lyapunov",
    "LyapunovTerms",
    "Mechanism",
    "Parameter",
    "Point",
    "Prior",
    "Problem",
    "Samples",
    "certify",
    "computed_torque",
    "export_c",
    "feedback_linearization",
    "learn",
    "learn_from_log",
    "recheck",
]
