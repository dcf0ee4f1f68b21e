"""How a frame reaches a detector: upright, in RGB, resized, and padded with grey."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from vvcenhance.video.colour import to_rgb
from vvcenhance.video.frames import FrameFormat

_GREY = 114 / 255


@dataclass(frozen=True)
class Letterbox:
    format: FrameFormat
    width: int
    height: int
    """Of the resized, upright picture, before padding."""
    stride: int

    @classmethod
    def fitting(cls, format: FrameFormat, longest_side: int, stride: int) -> Self:
        """As YOLOv7 has it: `longest_side` rounds up to a multiple of the stride."""
        scale = -(-longest_side // stride) * stride / max(format.width, format.height)
        width, height = (max(1, round(side * scale)) for side in format.displayed_size)
        return cls(format, width, height, stride)

    @property
    def padding(self) -> tuple[int, int, int, int]:
        """Left, right, top and bottom."""
        across, down = -self.width % self.stride, -self.height % self.stride
        return across // 2, across - across // 2, down // 2, down - down // 2

    def apply(self, planes: Sequence[Tensor]) -> Tensor:
        """From planes of code values to (frames, 3, rows, columns). Differentiable."""
        turns = self.format.rotation // 90
        upright = [plane.rot90(turns, (1, 2)) for plane in planes] if turns else planes
        rgb = to_rgb(upright, self.format, (self.height, self.width))
        return functional.pad(rgb, self.padding, value=_GREY)

    def to_frame(self, boxes: NDArray[np.float32]) -> NDArray[np.float32]:
        """From the detector's pixels to the displayed frame's, clipped to it."""
        left, _, top, _ = self.padding
        size = np.tile(self.format.displayed_size, 2)
        # One factor for both axes, as YOLOv7 has it, although the shorter side was rounded.
        scaled = (boxes - (left, top, left, top)) * size.max() / max(self.width, self.height)
        result: NDArray[np.float32] = scaled.clip(0, size).astype(np.float32)
        return result
