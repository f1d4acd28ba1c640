"""What goes into a rollout, and what comes out."""

from typing import Any, NamedTuple

from gainsafe.log import Array


class Cases(NamedTuple):
    """What varies from one rollout to the next."""

    weights: Any  # of the error function
    initial_error: Any
    noise_seed: Any
    disturbance: Any  # a constant that adds to the state's rate
    excess_effect: Any  # of each input, beyond those that the data tried


class Outcomes(NamedTuple):
    """What each rollout showed."""

    peak: Any  # the largest error's norm; infinity where the state stopped being a number
    left_box: Any
    saturated: Any  # the share of controller steps at an input limit
    lowest_input: Any  # that the controller gave, for each input
    highest_input: Any

    def severity(self, bound: float) -> Array:
        """The peak, raised past the bound where the state left the box."""
        return self.peak + bound * self.left_box
