"""The block diagram of a wiring, in pixels. Each actuator has a plant block, with its loops before it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from gainsafe.controllers.wiring import Loop, Wiring

_LETTER = 7.2  # pixels, at the diagram's font size
_ROW, _LANE, _BOX, _RADIUS, _PLANT = 76, 20, 46, 9, 84
_LONGEST = 28  # letters in a label


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    kind: str


class Wire(NamedTuple):
    points: Sequence[tuple[float, float]]  # an arrowhead is at the last
    kind: str = ""


class Label(NamedTuple):
    x: float
    y: float
    text: str
    kind: str = ""


@dataclass
class Diagram:
    """The shapes and labels of a block diagram, which a template draws as SVG."""

    description: str
    width: float = 0
    height: float = 0
    boxes: list[Rectangle] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def label(self, x: float, y: float, text: str, kind: str = "") -> None:
        self.labels.append(Label(x, y, _short(text), kind))

    def junction(self, x: float, y: float) -> None:
        self.boxes.append(Rectangle(x - _RADIUS, y - _RADIUS, 2 * _RADIUS, 2 * _RADIUS, "sum"))
        self.label(x, y + 4, "Σ", "detail")


def diagram_of(wiring: Wiring, parameters: Collection[str], coupled: Sequence[Sequence[str]] = ()) -> Diagram:
    """Lays out the wiring. `coupled` lists the sets of actuators whose plants interact."""
    drawing = _Drawing(wiring, parameters)
    plants = {name: drawing.draw(name) for name in wiring.actuators}
    for upper, lower in (pair for names in coupled for pair in pairwise(map(plants.__getitem__, names))):
        x = upper.x + upper.width / 2
        drawing.diagram.wires.append(Wire([(x, upper.y + upper.height + 1), (x, lower.y - 1)], "coupling"))
    return drawing.diagram


def in_words(loop: Loop) -> str:
    subject = f"Loop {loop.name}" if loop.name else "The loop"
    return f"{subject} moves {loop.input} so that {loop.output} follows {loop.setpoint}."


class _Drawing:
    """A diagram under construction, with the sizes of its columns."""

    def __init__(self, wiring: Wiring, parameters: Collection[str]) -> None:
        self.wiring, self.diagram = wiring, Diagram(" ".join(map(in_words, wiring.loops)))
        self.tuned = {
            loop: ", ".join(loop.controller.parameters(parameters)) if loop.controller else ""
            for loop in wiring.loops
        }
        self.wire = _width([*wiring.references, *wiring.written]) + 34
        self.box = _width(["controller", *self.tuned.values(), *(loop.name for loop in wiring.loops)]) + 16
        self.cell = self.wire + 2 * _RADIUS + 24 + self.box
        self.depth = max(len(self._chain(loop)) for loop in wiring.loops)
        self.left = 14 * (len(wiring.outermost) - len(wiring.actuators)) + 4  # room to stagger shared rows
        self.plant = self.left + self.depth * self.cell + self.wire + 10

    def draw(self, actuator: str) -> Rectangle:
        """Draws an actuator's plant and its loops, in a row for each path, and returns the plant."""
        diagram, rows = self.diagram, list[list[Loop]]()
        for loop in self.wiring.loops:
            fresh = [x for x in self._chain(loop) if not any(x in row for row in rows)]
            reached = loop in self.wiring.outermost or loop is not self._reader(loop.setpoint)
            if fresh and reached and self._chain(loop)[-1].input == actuator:
                rows.append(fresh)
        above = rows[0] if rows[1:] else []
        top = diagram.height + 22 + _LANE * len(above) + 14 * bool(self.wiring.disturbances)
        plant = Rectangle(self.plant, top, _PLANT, _BOX + _ROW * max(len(rows) - 1, 0), "plant")
        diagram.boxes.append(plant)
        diagram.label(plant.x + _PLANT / 2, top + plant.height / 2 + 4, "Plant", "name")
        if self.wiring.disturbances:
            diagram.wires.append(Wire([(plant.x + 14, top - 24), (plant.x + 14, top)]))
            diagram.label(plant.x + 20, top - 14, ", ".join(self.wiring.disturbances), "detail left")
        ends: dict[str, tuple[float, float]] = {}
        junctions = {
            loop: self._loop(loop, top + _BOX / 2 + _ROW * k, 14 * (len(rows) - 1 - k), ends)
            for k, row in enumerate(rows)
            for loop in row
        }
        below = [loop for row in reversed(rows) if row is not above for loop in reversed(row)]
        for loops, edge, way in ((above[::-1], top, -1), (below, top + plant.height, 1)):
            for k, loop in enumerate(loops):
                lane, exit = edge + way * _LANE * (k + 1), edge - way * _BOX * (k + 1) / (len(loops) + 1)
                self._feedback(loop, junctions[loop], exit, plant.x + _PLANT + 16 + 12 * k, lane, way)
        diagram.height = top + plant.height + _LANE * len(below) + 8
        return plant

    def _loop(
        self, loop: Loop, y: float, shift: float, ends: dict[str, tuple[float, float]]
    ) -> tuple[float, float]:
        """Draws a loop as far as its input, and returns its junction. `ends` are where inputs add up."""
        diagram, column = self.diagram, self.depth - len(self._chain(loop))
        start = self.left + column * self.cell
        x, box = start + self.wire + _RADIUS - shift, start + self.cell - self.box
        if loop in self.wiring.outermost or loop is not self._reader(loop.setpoint):
            diagram.label(start + self.wire / 2 - shift - 4, y - 7, loop.setpoint)
        diagram.wires += [
            Wire([(start - shift * (loop in self.wiring.outermost), y), (x - _RADIUS, y)]),
            Wire([(x + _RADIUS, y), (box, y)]),
        ]
        diagram.junction(x, y)
        diagram.boxes.append(Rectangle(box, y - _BOX / 2, self.box, _BOX, "controller"))
        diagram.label(
            box + self.box / 2, y - 3 if self.tuned[loop] else y + 4, loop.name or "Controller", "name"
        )
        diagram.label(box + self.box / 2, y + 14, self.tuned[loop], "detail")
        out = box + self.box
        if loop.input in ends:
            end = ends[loop.input]
            diagram.wires.append(Wire([(out, y), (end[0], y), (end[0], end[1] + _RADIUS)]))
            diagram.junction(*end)
            return x, y
        ends[loop.input] = out + 18, y
        shared = sum(other.input == loop.input for other in self.wiring.loops) > 1
        diagram.label(out + self.wire / 2 + 14 * shared, y - 7, loop.input)
        if loop.input in self.wiring.actuators:
            diagram.wires.append(Wire([(out, y), (self.plant, y)]))
        return x, y

    def _feedback(
        self, loop: Loop, junction: tuple[float, float], exit: float, turn: float, lane: float, way: int
    ) -> None:
        (x, y), diagram = junction, self.diagram
        path = [(self.plant + _PLANT, exit), (turn, exit), (turn, lane), (x, lane), (x, y + way * _RADIUS)]
        diagram.wires.append(Wire(path))
        diagram.label(x - 10, y + way * 22 + 4, "−")
        diagram.label(x + 8, lane - 5, ", ".join(dict.fromkeys(loop.measured)), "left")
        diagram.width = max(diagram.width, turn + 4 + _width(self.wiring.disturbances))

    def _chain(self, loop: Loop) -> list[Loop]:
        """This loop, and those inside it."""
        inner = self._reader(loop.input)
        return [loop, *(self._chain(inner) if inner else ())]

    def _reader(self, setpoint: str) -> Loop | None:
        return next((loop for loop in self.wiring.loops if loop.setpoint == setpoint), None)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _width(texts: Collection[str]) -> float:
    return _LETTER * max(map(len, map(_short, texts)), default=0)
