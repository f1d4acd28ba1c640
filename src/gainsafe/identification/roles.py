"""What each signal of a recording is to the plant."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

Item = TypeVar("Item", bound=Hashable)


@dataclass(frozen=True)
class Roles:
    """`chains[k]` are the outputs that `inputs[k]` is there to move. Every input may move every output."""

    inputs: tuple[str, ...]
    chains: tuple[tuple[str, ...], ...]
    disturbances: tuple[str, ...] = ()  # further inputs, which nothing here commands
    setpoints: tuple[tuple[str, str], ...] = ()  # each outer set-point, with the output that follows it
    carried: tuple[str, ...] = ()  # other signals that are wanted on the model's clock
    joined: tuple[tuple[str, ...], ...] = ()  # sets of inputs that must share one model
    controller_dt: float | None = None  # seconds for which an input is held, if not the log's own spacing

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for chain in self.chains for name in chain)

    @property
    def names(self) -> tuple[str, ...]:
        setpoints = (name for name, _ in self.setpoints)
        return tuple(
            dict.fromkeys([*self.outputs, *self.inputs, *self.disturbances, *setpoints, *self.carried])
        )

    def part(self, inputs: tuple[str, ...]) -> Self:
        """The roles of these inputs and their outputs alone."""
        return replace(
            self, inputs=inputs, chains=tuple(self.chains[self.inputs.index(name)] for name in inputs)
        )


def linked(items: Sequence[Item], links: Iterable[Sequence[Item]]) -> list[tuple[Item, ...]]:
    """The items in groups, in their own order, such that each link lies within one group."""
    group = {item: k for k, item in enumerate(items)}
    for link in links:
        merged = {group[item] for item in link}
        group = {item: min(merged) if k in merged else k for item, k in group.items()}
    return [tuple(item for item in items if group[item] == k) for k in dict.fromkeys(group.values())]
