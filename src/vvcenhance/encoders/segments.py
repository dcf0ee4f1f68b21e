"""How a clip is cut into intra periods that can be coded side by side."""

import os
from dataclasses import dataclass

import psutil

from vvcenhance.video.frames import FrameFormat


@dataclass(frozen=True)
class Segment:
    first: int
    length: int


def plan_segments(length: int, intra_period: int) -> list[Segment]:
    """Each ends with the next one's intra picture, which its last B pictures refer to."""
    starts = range(0, max(length - 1, 1), intra_period)
    return [Segment(first, min(intra_period + 1, length - first)) for first in starts]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_jobs(format: FrameFormat, fixed_bytes: int = 200_000_000) -> int:
    """One a core, as far as memory goes: VTM takes about 1 GB at 1080p."""
    each = fixed_bytes + 500 * format.width * format.height
    return max(1, min(usable_cores(), psutil.virtual_memory().available // each))
