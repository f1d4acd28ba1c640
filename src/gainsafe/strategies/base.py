"""What every strategy is: a way to fit a model to the evidence, which can then propose and predict."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Protocol, runtime_checkable

from gainsafe.log import Array
from gainsafe.space import Params
from gainsafe.strategies.diagnosis import Coupling, Diagnosis
from gainsafe.strategies.evidence import Evidence, Forecast, Overview, Proposal, Verification
from gainsafe.strategies.trade_offs import TradeOffs


class Model(Protocol):
    """`values` are rows of the study's parameters, in the user's units."""

    def propose(self) -> Proposal:
        """The next trial: within the cap of a safe one or, if there is none, from the plant's model alone.

        Raises StudyError, naming the test that is needed, if nothing can be proposed on this evidence.
        """

    def predict(self, values: Array, names: Iterable[str] | None = None) -> dict[str, Forecast]:
        """Each metric that it can predict, or only `names`. One that it cannot predict is left out."""

    def risk(self, values: Array) -> Array:
        """The chance of instability or of breaking a limit."""


@runtime_checkable
class PlantAware(Model, Protocol):
    """The model of a strategy that models the plant. Each of these is None where the logs give no plant."""

    def overview(self, values: Array) -> Overview | None:
        """A quick look at many points."""

    def verify(self, values: Array) -> Verification | None:
        """One row of values, on plants that are drawn afresh."""

    def diagnose(self, params: Params | None, *, quick: bool = False) -> list[Diagnosis]:
        """Each loop under these gains or, with none, its plant alone. `quick` draws fewer plants."""

    def couplings(self) -> list[Coupling] | None:
        """The loops in sets that are independent of each other."""

    def trade_offs(self, origin: Params, progress: Callable[[float], None]) -> TradeOffs | None:
        """Optimal gains, sought from `origin`. It takes seconds, and reports the share that is done."""


class Strategy(Protocol):
    @property
    def models_plant(self) -> bool:
        """Whether it learns from recordings, and so can give the metrics that no log shows."""

    def fit(self, evidence: Evidence) -> Model:
        """A pure function of the evidence. The work may be put off until the model is asked something."""


def strategy_named(name: str) -> Strategy:
    """Each package here exports its STRATEGY. It is loaded on first use, since some are slow to import."""
    return import_module(f"gainsafe.strategies.{name}").STRATEGY
