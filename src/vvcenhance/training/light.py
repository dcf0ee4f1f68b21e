"""Shows a pair in other light and colours, as if it had been filmed so and then coded."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from vvcenhance.postfilter.filtering import QP_PER_HALVING
from vvcenhance.training.pairs import PIXELS

_GREY = 1 << (PIXELS.bits - 1)


@dataclass(frozen=True)
class Light:
    qp_offset: int
    """Contrast scales the coding errors, just as this much more QP would have."""
    pivot: float
    """The luma that contrast leaves as it is."""
    saturation: float
    hue: float

    @classmethod
    def draw(cls, chance: random.Random) -> Self:
        return cls(
            qp_offset=chance.randint(-2, 1),
            pivot=chance.uniform(0.1, 1.5) * _GREY,
            saturation=chance.uniform(0.7, 1.25),
            hue=chance.gauss(0, 0.25),
        )

    def on(self, planes: Sequence[Tensor]) -> list[Tensor]:
        contrast = 2 ** (self.qp_offset / QP_PER_HALVING)
        luma, u, v = planes[0] - self.pivot, planes[1] - _GREY, planes[2] - _GREY
        along, across = (contrast * self.saturation * f(self.hue) for f in (math.cos, math.sin))
        changed = [
            luma * contrast + self.pivot,
            u * along - v * across + _GREY,
            u * across + v * along + _GREY,
        ]
        return [plane.clamp_(0, PIXELS.peak) for plane in changed]
