"""For work on small matrices, where spare BLAS threads only spin and take the CPU from the rest."""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_BUFFER = 256  # elements. NumPy copies any shorter rows through a buffer, which doubles a product's time
_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


def on_one_thread(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    @wraps(function)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with _libraries().limit(limits=1, user_api="blas"), np.errstate():  # which restores the buffer's size
            np.setbufsize(_BUFFER)
            return function(*args, **kwargs)

    return limited
