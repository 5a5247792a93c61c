"""The geometry of the org chart and of bar charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from services.desk.organisation import Flow

BOX_WIDTH, BOX_HEIGHT = 150, 54

_MOST_BOXES = 12
_BEND = 22
_GAP = 9


@dataclass(frozen=True)
class Arrow:
    flow: Flow
    path: str
    middle: complex
    width: float


@dataclass(frozen=True)
class Map:
    """Points are complex numbers, and the front desk's name is empty."""

    width: float
    height: float
    places: dict[str, complex]
    arrows: list[Arrow]


def org_map(departments: Sequence[str], flows: Sequence[Flow]) -> Map:
    """A ring, with the front desk at its left. Few boxes are legible, so the busiest go first."""
    ends = (name for flow in flows for name in (flow.origin, flow.to) if name)
    busiest = [*dict.fromkeys([*ends, *departments])][:_MOST_BOXES]
    names = ["", *(name for name in departments if name in busiest)]
    flows = [flow for flow in flows if flow.to in names and (flow.origin or "") in names]
    across, down = max(310, 37 * len(names)), max(150, 23 * len(names)) if len(names) > 2 else 30
    centre = complex(across + BOX_WIDTH / 2 + 4, down + BOX_HEIGHT / 2 + 4)
    angles = [math.pi + math.tau * at / len(names) for at in range(len(names))]
    places = {
        name: centre + complex(across * math.cos(angle), down * math.sin(angle))
        for name, angle in zip(names, angles, strict=True)
    }
    most = max((flow.handoffs for flow in flows), default=1)
    arrows = [
        _arrow(flow, places[flow.origin or ""], places[flow.to], centre, most) for flow in reversed(flows)
    ]
    return Map(2 * centre.real, 2 * centre.imag, places, arrows)


def axis_top(values: Sequence[int]) -> int:
    """A round number above them all, whose half is whole."""
    most = max([*values, 2])
    unit: int = 10 ** (len(str(most)) - 1)
    return next(top for step in (1, 2, 3, 4, 6, 8, 10) if (top := step * unit) >= most and top % 2 == 0)


def _arrow(flow: Flow, start: complex, end: complex, centre: complex, most: int) -> Arrow:
    # Each bends inwards, clear of the other boxes, and to its own left, clear of the arrow that comes back.
    bend = (start + end + centre) / 3 - 1j * _BEND * (end - start) / abs(end - start)
    start, end = _edge(start, bend), _edge(end, bend)
    path = "M{} Q{} {}".format(*(f"{point.real:.0f},{point.imag:.0f}" for point in (start, bend, end)))
    return Arrow(flow, path, (start + 2 * bend + end) / 4, round(1.2 + 4.3 * flow.handoffs / most, 1))


def _edge(centre: complex, towards: complex) -> complex:
    way = towards - centre
    return centre + way / max(abs(way.real) / (BOX_WIDTH / 2 + _GAP), abs(way.imag) / (BOX_HEIGHT / 2 + _GAP))
