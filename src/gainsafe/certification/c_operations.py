"""What JAX's primitive operations are in C99."""

import math

_SAME_NAME = (
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("exp", "exp2", "expm1", "log", "log1p", "sqrt", "cbrt", "erf", "erfc", "floor", "ceil"),
)
_OPERATORS = {
    **{"add": "+", "add_any": "+", "sub": "-", "mul": "*", "div": "/", "and": "&&", "or": "||"},
    **{"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="},
    **{"lt_to": "<", "le_to": "<="},  # they differ only for NaN and for the sign of zero
}
# Unlike fmax and fmin these keep a NaN, which an input limit would otherwise turn into full power.
_MAX, _MIN = "{0} > {1} || isnan({0}) ? {0} : {1}", "{0} < {1} || isnan({0}) ? {0} : {1}"

ELEMENTWISE = {
    **{name: f"{name}({{0}})" for name in _SAME_NAME},
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()},
    **dict.fromkeys(("convert_element_type", "copy", "stop_gradient"), "{0}"),
    "abs": "fabs({0})",
    "atan2": "atan2({0}, {1})",
    "clamp": "{1} < {0} ? {0} : {1} > {2} ? {2} : {1}",
    "integer_pow": "pow({0}, POWER)",
    "is_finite": "!!isfinite({0})",
    "logistic": "1 / (1 + exp(-{0}))",
    "max": _MAX,
    "min": _MIN,
    "neg": "-{0}",
    "not": "!{0}",
    "pow": "pow({0}, {1})",
    "rem": "fmod({0}, {1})",
    "rsqrt": "1 / sqrt({0})",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    "square": "{0} * {0}",
}

# How an entry joins the total, and what that starts from.
REDUCTIONS = {
    "reduce_sum": ("{0} + {1}", 0.0),
    "reduce_prod": ("{0} * {1}", 1.0),
    "reduce_max": (_MAX, -math.inf),
    "reduce_min": (_MIN, math.inf),
    "reduce_and": ("{0} && {1}", 1.0),
    "reduce_or": ("{0} || {1}", 0.0),
}

# How many of the operands are data, or None for all. The rest are indices.
REARRANGING: dict[str, int | None] = {
    **dict.fromkeys(("broadcast_in_dim", "concatenate", "pad", "reshape", "rev", "slice", "split"), None),
    **dict.fromkeys(("squeeze", "stack", "tile", "transpose", "unstack"), None),
    **{"dynamic_slice": 1, "gather": 1, "dynamic_update_slice": 2},
}

# The parameter that holds the function called.
CALLS = {
    **dict.fromkeys(("jit", "pjit", "remat2"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}


def literal(value: float) -> str:
    """With every digit, and in brackets if negative."""
    text = {"inf": "INFINITY", "nan": "NAN"}.get(repr(abs(float(value))), repr(abs(float(value))))
    return f"(-{text})" if value < 0 else text
