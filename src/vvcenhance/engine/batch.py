"""Frames on the device. They travel as integers, and are converted there."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from vvcenhance.video.colour import as_plane, as_tensor
from vvcenhance.video.frames import FrameFormat, Frames, Stamp


@dataclass(frozen=True)
class Batch:
    format: FrameFormat
    planes: tuple[Tensor, ...]
    """Code values, each (frames, rows, columns)."""
    stamps: tuple[Stamp, ...]

    @classmethod
    def upload(cls, frames: Frames, device: torch.device) -> Self:
        planes = tuple(map(as_tensor, frames.planes))
        if device.type == "cuda":
            planes = tuple(plane.pin_memory().to(device, non_blocking=True) for plane in planes)
        return cls(frames.format, planes, frames.stamps)

    def download(self) -> Frames:
        # A copy that does not block goes into pinned memory.
        planes = [plane.to("cpu", non_blocking=True) for plane in self.planes]
        if self.planes[0].is_cuda:
            torch.cuda.current_stream(self.planes[0].device).synchronize()
        return Frames(
            self.format, tuple(as_plane(p, self.format.pixels) for p in planes), self.stamps
        )
