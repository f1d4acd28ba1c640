"""The certified controller, with its learned model and its reference, as one file of C."""

import re
from os import PathLike
from pathlib import Path
from textwrap import fill

import jax
import numpy as np

from gainsafe.certification.c_source import Translation
from gainsafe.certification.c_writer import Addresses
from gainsafe.certification.certificate import Certificate
from gainsafe.certification.loop import ClosedLoop
from gainsafe.certification.problem import Problem, check_problem
from gainsafe.certification.wording import PROVE_INPUTS
from gainsafe.errors import GainsafeError
from gainsafe.files import write_errors_explained
from gainsafe.log import Array

TEMPLATE = """\
/*
{comment}
 */
#include <math.h>

/* The learned model's weights cancel to many digits, so a 32-bit double must not compile. */
typedef char {name}_needs_64_bit_doubles[sizeof(double) >= 8 ? 1 : -1];

{tables}

{signature}
{{
    static double w[{size}];
{body}
    return 0;
}}
"""


def export_c(
    certificate: Certificate, problem: Problem, path: str | PathLike[str], *, name: str = "gainsafe_control"
) -> None:
    """Write the whole certified controller to `path` in C99, using math.h alone.

    It is one function, `int name(double time, const double state[], double input[])`, with the time in
    seconds. `problem` must be the one that `certificate` was made for. A certificate with `unproven_inputs`
    is refused.
    """
    check_problem(problem)
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)):
        raise GainsafeError(f"The name is {name!r}. Give a C name: a letter, then letters, digits or _.")
    if not (certificate.certified and certificate.guarantee == "tracking_error"):
        raise GainsafeError(
            "This certificate does not bound the tracking error, so there is no controller to export. "
            "Certify with the default guarantee first."
        )
    if certificate.unproven_inputs:
        raise GainsafeError(
            "The certificate rests on inputs beyond those in the data, and an actuator that saturates there "
            f"would break its bound. {PROVE_INPUTS} Then certify again."
        )
    loop, theta = ClosedLoop(problem), np.array(certificate.theta)
    if tuple(certificate.parameters) != problem.law.names or not certificate.covers(
        problem, loop.signature(theta)
    ):
        raise GainsafeError(
            "The certificate is not for this problem's controller and conditions. Recheck it on this "
            "problem, and export the result."
        )
    source = _source(loop, theta, [certificate.statement, "It assumes that:", *certificate.assumptions], name)
    with write_errors_explained(path):
        Path(path).write_text(source, "utf-8")


def _source(loop: ClosedLoop, theta: Array, claims: list[str], name: str) -> str:
    problem, code = loop.problem, Translation()
    time, state = code.variables(()), code.variables((len(problem.box),))
    with jax.enable_x64(True):
        traced = jax.make_jaxpr(lambda time, state: loop.control(theta, time, state))(0.0, problem.corners[0])
        (inputs,) = code.run(traced, [time, state])

    def finite(addresses: Addresses) -> str:
        return f"if (!({' && '.join(f'isfinite({code.entry(at)})' for at in addresses)})) return 1;"

    body = [
        f"{code.entry(time)} = time;",
        *(f"{code.entry(at)} = state[{number}];" for number, at in enumerate(state)),
        finite(np.append(time, state)),
        *code.statements,
        finite(inputs),
        *(f"input[{number}] = {code.entry(at)};" for number, at in enumerate(inputs)),
    ]
    signature = f"int {name}(double time, const double state[{len(state)}], double input[{len(inputs)}])"
    usage = (
        f"Call {name} at {problem.rate:g} Hz, with the seconds since the reference began and the measured "
        "state, and hold the input until the next call. It returns 0, or 1 with the input unchanged if a "
        f"value is not finite. It works in {8 * code.size:,} bytes of static memory, so call it from one "
        "thread. Do not compile it with -ffast-math."
    )
    # A loaded certificate's text is anyone's, and must not end the comment.
    lines = [
        fill(re.sub(r"[*\\?]", " ", text), 100, initial_indent=" * ", subsequent_indent=" * ")
        for text in (usage, *claims)
    ]
    return TEMPLATE.format(
        comment="\n *\n".join(lines),
        name=name,
        tables="\n".join(code.tables),
        signature=signature,
        size=code.size,
        body="\n".join(f"    {statement}" for statement in body),
    )
