"""What a detector found in one frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Detections:
    frame: int
    """The frame's number in its input, from 0."""
    size: tuple[int, int]
    """Width and height of the frame as displayed."""
    boxes: NDArray[np.float32]
    """(boxes, 4): left, top, right and bottom in displayed pixels."""
    scores: NDArray[np.float32]
    classes: NDArray[np.int64]
    """Indices into `class_names`."""
    class_names: tuple[str, ...]
    time: float | None = None
    """Seconds."""
    name: str | None = None
    """The file name, for a picture."""

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def xywh(self) -> NDArray[np.float64]:
        """Left, top, width and height."""
        corners = np.asarray(self.boxes, np.float64).reshape(-1, 4)
        return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
