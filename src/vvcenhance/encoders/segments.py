"""How a clip is cut into intra periods that can be coded side by side."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Segment:
    first: int
    length: int


def plan_segments(length: int, intra_period: int) -> list[Segment]:
    """Each ends with the next one's intra picture, which its last B pictures refer to."""
    starts = range(0, max(length - 1, 1), intra_period)
    return [Segment(first, min(intra_period + 1, length - first)) for first in starts]
