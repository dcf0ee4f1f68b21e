"""What every reader offers, and the options that every reader takes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal, Self

from vvcenhance.video.frames import FrameFormat, Frames, PixelFormat


@dataclass(frozen=True)
class FrameRange:
    """Frames `start` to `stop` - 1, counted from 0. No `stop` means to the end."""

    start: int = 0
    stop: int | None = None


@dataclass(frozen=True)
class ReadOptions:
    size: tuple[int, int] | None = None
    """Width and height of a raw YUV file."""
    pix_fmt: PixelFormat | None = None
    fps: Fraction | None = None
    matrix: Literal["bt601", "bt709", "bt2020"] | None = None
    range: Literal["limited", "full"] | None = None
    frames: FrameRange | None = None
    on_error: Literal["stop", "skip"] = "stop"


class Video(ABC):
    """An open input. Iterating, which is done once, yields one frame at a time."""

    path: Path | None
    """None for standard input."""
    format: FrameFormat
    """The first frame's format. Only in a folder of pictures may later frames differ."""
    fps: Fraction | None
    """None where neither the input nor the user states a rate: it is never assumed."""
    frame_count: int | None
    """How many frames iterating will yield, where that is known without decoding."""
    codec: str
    """FFmpeg's name: `rawvideo`, `vvc`, `h264`, `png`, `mjpeg`."""
    is_pictures: bool = False
    """One picture or a folder of them: the frames have names."""
    is_live: bool = False
    """A pipe: the next frame may be long in coming, so nothing may wait for it."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frames]: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
