"""Pairs on disk: one clean frame and its coded twin a file, read a crop at a time."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from vvcenhance.errors import VvcEnhanceError
from vvcenhance.video.frames import FrameFormat, Frames, PixelFormat, Plane

SUFFIX = ".pair"
PIXELS = PixelFormat("420", 10)
"""Every pair is limited-range BT.601 in this format."""


@dataclass(frozen=True)
class PairInfo:
    source: str
    group: str
    """Frames of one group look alike, so they are held out together."""
    is_video: bool
    encoder: str
    qp: int
    width: int
    height: int


@dataclass(frozen=True)
class Pair:
    path: Path
    info: PairInfo

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as file:
                return cls(path, msgspec.json.decode(file.metadata()["pair"], type=PairInfo))
        except (SafetensorError, msgspec.DecodeError, KeyError, TypeError) as error:
            raise VvcEnhanceError(f"{path} is damaged. Delete its folder and run again.") from error

    def crop(self, side: str, top: int, left: int, rows: int, columns: int) -> list[Plane]:
        """Planes of the `clean` or `coded` side, at 10 bits. Past its edge, it is mirrored."""
        planes = []
        bottom, right = min(top + rows, self.info.height), min(left + columns, self.info.width)
        with safe_open(self.path, "numpy") as file:
            for index, step in enumerate((1, 2, 2)):
                part = file.get_slice(f"{side}.{index}")[
                    top // step : bottom // step, left // step : right // step
                ]
                part = part.astype(np.uint16) << (2 if part.itemsize == 1 else 0)
                missing = (0, rows // step - part.shape[0]), (0, columns // step - part.shape[1])
                planes.append(np.pad(part, missing, mode="symmetric"))
        return planes


def clean_format(width: int, height: int) -> FrameFormat:
    return FrameFormat(width, height, PixelFormat("420", 8))


def write_pair(path: Path, clean: Frames, coded: Frames, info: PairInfo) -> None:
    tensors = {
        f"{side}.{index}": plane[0]
        for side, frames in (("clean", clean), ("coded", coded))
        for index, plane in enumerate(frames.planes)
    }
    path.write_bytes(save(tensors, {"pair": msgspec.json.encode(asdict(info)).decode()}))


def pairs_in(folder: Path) -> list[Pair]:
    """Those in a cache, or in one of its folders. Unfinished folders are hidden."""
    found = sorted([*folder.glob(f"*{SUFFIX}"), *folder.glob(f"[!.]*/*{SUFFIX}")])
    return [Pair.open(path) for path in found]
