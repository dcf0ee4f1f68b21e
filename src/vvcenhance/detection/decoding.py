"""From a YOLO's last features to boxes, always in fp32."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vvcenhance.detection.yolo import Yolo

MOST_BOXES = 300
_MOST_CANDIDATES = 30_000


def candidates(yolo: Yolo, rgb: Tensor, confidence: float) -> NDArray[np.float32]:
    """Rows of frame, left, top, right, bottom, confidence and best class."""
    found = []
    for level, features in enumerate(yolo.head_inputs(yolo.tap(rgb, yolo.layout.neck_taps))):
        anchors, stride = yolo.anchors[level], yolo.layout.strides[level]
        # Confidence is at most objectness, so the rest is computed for few places.
        objectness = yolo.read(level, features, slice(4, 5))[..., 0].sigmoid()
        frame, row, column, anchor = torch.where(objectness > confidence)
        every_anchor = yolo.read(level, features[frame, row, column])
        values = every_anchor.take_along_dim(anchor[:, None, None], 1)[:, 0].sigmoid()
        centre = (values[:, :2] * 2 - 0.5 + torch.stack([column, row], 1)) * stride
        half = (values[:, 2:4] * 2) ** 2 * anchors[anchor] / 2
        class_score, best_class = values[:, 5:].max(1)
        # With one class, YOLOv7 never trains the class score.
        score = values[:, 4] * (class_score if values.shape[1] > 6 else 1)
        rows = torch.column_stack([frame, centre - half, centre + half, score, best_class])
        found.append(rows[score > confidence])
    return torch.cat(found).cpu().numpy()


def suppress(
    boxes: NDArray[np.float32], scores: NDArray[np.float32], classes: NDArray[np.int64], iou: float
) -> list[int]:
    """Greedy non-maximum suppression within each class. Returns indices, best first."""
    order = np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES]
    left, top, right, bottom = boxes[order].T.copy()
    areas, classes = (right - left) * (bottom - top), classes[order]
    alive = np.ones(len(order), bool)
    kept: list[int] = []
    while len(kept) < MOST_BOXES and alive.any():
        best = int(alive.argmax())
        kept.append(int(order[best]))
        width = (np.minimum(right, right[best]) - np.maximum(left, left[best])).clip(0)
        height = (np.minimum(bottom, bottom[best]) - np.maximum(top, top[best])).clip(0)
        shared = width * height
        alive &= (classes != classes[best]) | (shared <= iou * (areas + areas[best] - shared))
        alive[best] = False
    return kept
