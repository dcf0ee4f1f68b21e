"""Decodes what an encoder wrote. Its exit status is not enough: VTM 10 exits 0 on a full disk."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vvcenhance.encoders.encoder import Encoder
from vvcenhance.errors import VvcEnhanceError
from vvcenhance.video.frames import Frames
from vvcenhance.video.reading import open_video


def decoded_frames(stream: Path, expected: int, encoder: Encoder) -> Iterator[Frames]:
    """Yield the stream's frames, and fail unless there are exactly `expected`."""
    count = 0
    try:
        with open_video(stream) as video:
            for count, frame in enumerate(video, 1):
                if count <= expected:
                    yield frame
    except VvcEnhanceError as error:
        raise VvcEnhanceError(
            f"{encoder} reported success, but its stream is empty or cannot be decoded. "
            "Is the disk full?"
        ) from error
    if count != expected:
        raise VvcEnhanceError(
            f"{encoder} reported success, but its stream has {count} frames, not {expected}. "
            "Is the disk full?"
        )


def plane_psnrs(source: Frames, decoded: Frames) -> list[float]:
    """As VTM has it: at the decoded depth, with a peak of 255 shifted up, and at most 999.99."""
    bits = decoded.format.pixels.bits
    scale, peak = 2.0 ** (bits - source.format.pixels.bits), 255 << (bits - 8)
    errors = (
        float(np.square(clean * np.float32(scale) - coded).mean(dtype=np.float64))
        for clean, coded in zip(source.planes, decoded.planes, strict=False)
    )
    return [10 * math.log10(peak**2 / error) if error else 999.99 for error in errors]
