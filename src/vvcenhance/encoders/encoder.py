"""What every encoder takes and offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal

import numpy as np

from vvcenhance.errors import UsageError
from vvcenhance.progress import CountProgress
from vvcenhance.video.frames import Chroma, FrameFormat, Frames, Stamp

Config = Literal["random-access", "low-delay", "all-intra"]


@dataclass(frozen=True)
class EncodeSettings:
    qp: int
    config: Config = "random-access"
    cfg: Path | None = None
    """A configuration file to use in place of the encoder's own."""
    preset: str | None = None
    extra: tuple[str, ...] = ()
    """More options, in the encoder's own words."""


@dataclass(frozen=True)
class Clip:
    """Frames in a raw YUV file, the only input that every encoder reads rightly."""

    path: Path
    format: FrameFormat
    fps: Fraction
    length: int

    @property
    def intra_period(self) -> int:
        """About a second, in whole groups of 32 pictures, as the common test conditions have it."""
        return 32 * max(1, round(self.fps / 32))

    def frames(self) -> Iterator[Frames]:
        with self.path.open("rb") as file:
            for number in range(self.length):
                data = np.fromfile(file, np.uint8, self.format.frame_bytes)
                yield Frames.from_bytes(data, self.format, Stamp(number))


@dataclass(frozen=True)
class Workplace:
    scratch: Path
    """An empty folder that is removed afterwards."""
    finished: Path
    """A folder, not yet made, for parts that should outlive an interruption."""
    jobs: int | None
    progress: CountProgress


class Encoder(ABC):
    name: str
    version: str
    codec: Literal["VVC", "HEVC"] = "VVC"
    chroma_formats: tuple[Chroma, ...] = ("400", "420", "422", "444")
    highest_qp = 63
    presets: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} {self.version} ({self.codec})"

    def check(self, settings: EncodeSettings) -> None:
        """Refuse settings that cannot work, before any frame is read."""
        if not 0 <= settings.qp <= self.highest_qp:
            raise UsageError(f"QP {settings.qp} is outside {self.name}'s 0 to {self.highest_qp}.")
        if settings.preset and settings.preset not in self.presets:
            known = (
                f"has the presets {', '.join(self.presets)}" if self.presets else "has no presets"
            )
            raise UsageError(f"{self.name} {known}, so '{settings.preset}' cannot be used.")
        if settings.cfg and not settings.cfg.is_file():
            raise UsageError(f"The configuration file {settings.cfg} does not exist.")

    def identity(self, settings: EncodeSettings) -> dict[str, object]:
        """All that decides the stream, apart from the frames. Caches are keyed by it."""
        return {
            "encoder": str(self),
            "qp": settings.qp,
            "config": settings.config,
            "preset": settings.preset,
            "extra": list(settings.extra),
        }

    @abstractmethod
    def encode(self, clip: Clip, settings: EncodeSettings, stream: Path, place: Workplace) -> None:
        """Write the whole clip to `stream`, at 10 bits."""
