"""Make VVC-compressed video easier for object detectors.

Names are imported on first use, so that scoring and `--help` do not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vvcenhance.boxes.box_set import BoxSet as BoxSet
    from vvcenhance.boxes.detections import Detections as Detections
    from vvcenhance.boxes.reading import read_detections as read_detections
    from vvcenhance.boxes.reading import read_labels as read_labels
    from vvcenhance.detection.detector import Detector as Detector
    from vvcenhance.detection.loader import load_yolo as load_yolo
    from vvcenhance.engine.engine import Engine as Engine
    from vvcenhance.errors import UsageError as UsageError
    from vvcenhance.errors import VvcEnhanceError as VvcEnhanceError
    from vvcenhance.evaluation.settings import SweepSettings as SweepSettings
    from vvcenhance.evaluation.sweep import evaluate as evaluate
    from vvcenhance.postfilter.enhancer import Enhancer as Enhancer
    from vvcenhance.scoring.pairing import score as score
    from vvcenhance.video.frames import Frames as Frames
    from vvcenhance.video.frames import PixelFormat as PixelFormat
    from vvcenhance.video.reading import open_video as open_video
    from vvcenhance.video.source import FrameRange as FrameRange
    from vvcenhance.video.source import ReadOptions as ReadOptions
    from vvcenhance.video.writing import create_video as create_video

_MODULES = {
    "BoxSet": "boxes.box_set",
    "Detections": "boxes.detections",
    "read_detections": "boxes.reading",
    "read_labels": "boxes.reading",
    "Detector": "detection.detector",
    "load_yolo": "detection.loader",
    "Engine": "engine.engine",
    "UsageError": "errors",
    "VvcEnhanceError": "errors",
    "SweepSettings": "evaluation.settings",
    "evaluate": "evaluation.sweep",
    "Enhancer": "postfilter.enhancer",
    "score": "scoring.pairing",
    "Frames": "video.frames",
    "PixelFormat": "video.frames",
    "open_video": "video.reading",
    "FrameRange": "video.source",
    "ReadOptions": "video.source",
    "create_video": "video.writing",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'vvcenhance' has no attribute '{name}'")
    return getattr(import_module(f"vvcenhance.{_MODULES[name]}"), name)
