"""What a sweep is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vvcenhance.boxes.coco_classes import BY_INDEX
from vvcenhance.encoders.encoder import Config
from vvcenhance.engine.device import Precision
from vvcenhance.video.source import ReadOptions

DetectorFunction = Callable[[NDArray[np.uint8]], tuple[ArrayLike, ArrayLike, ArrayLike]]
"""From an upright RGB picture, (rows, columns, 3), to boxes, their scores and their classes.

A box is left, top, right and bottom in the picture's pixels.
"""

LOWEST_CONFIDENCE = 0.005
"""Detections are kept down to this, for AP over all confidences."""


@dataclass(frozen=True)
class SweepSettings:
    detector: str | Path | DetectorFunction = "yolov7"
    """YOLO weights, or any function."""
    detector_name: str | None = None
    """Caches a function's detections under this name. Change it when the function changes."""
    class_names: Sequence[str] = tuple(BY_INDEX.values())
    """A function's classes."""
    models: Sequence[str | Path] = ("default",)
    qps: Sequence[int] | None = None
    """By default 27, 32, 37, 42 and 47, or whichever streams were coded elsewhere."""
    tell_qp: bool = True
    """False runs the filter as if the QP were unknown."""
    encoder: str | Path | None = None
    config: Config = "random-access"
    cfg: Path | None = None
    preset: str | None = None
    confidence: float = 0.25
    nms_iou: float = 0.45
    image_size: int | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    mpeg_frames: bool = False
    """Use only the frames of each SFU-HW sequence that MPEG's test conditions use."""
    frame_offset: int | None = None
    frame_step: int = 1
    """Detect in every so-manyth frame, for slow detectors."""
    device: str = "auto"
    precision: Precision = "fp32"
    batch: int | None = None
    jobs: int | None = None
    cluster: str | None = None
    """The address of a Dask scheduler whose workers see the same files."""
