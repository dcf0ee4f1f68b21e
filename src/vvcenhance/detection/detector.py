"""A YOLO, ready to run."""

import os
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from vvcenhance.boxes.detections import Detections
from vvcenhance.detection.decoding import candidates, suppress
from vvcenhance.detection.letterbox import Letterbox
from vvcenhance.detection.loader import load_yolo
from vvcenhance.detection.yolo import Yolo
from vvcenhance.engine.batch import Batch
from vvcenhance.engine.engine import Engine
from vvcenhance.errors import UsageError
from vvcenhance.video.frames import Frames

Prefilter = Callable[[Batch], Batch]


class Detector:
    """`weights` is a checkpoint or a released name. `classes` keeps only these names or numbers."""

    def __init__(
        self,
        weights: str | os.PathLike[str] | Yolo = "yolov7",
        *,
        confidence: float = 0.25,
        nms_iou: float = 0.45,
        image_size: int | None = None,
        classes: Iterable[str | int] | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.engine = engine or Engine()
        self._yolo = self.engine.prepare(
            weights if isinstance(weights, Yolo) else load_yolo(weights)
        )
        self.class_names = self._yolo.layout.class_names
        self.confidence, self.nms_iou = confidence, nms_iou
        self.image_size = image_size or self._yolo.usual_size
        self._classes = None if classes is None else [self._class_index(name) for name in classes]

    def _class_index(self, name: str | int) -> int:
        names = [known.casefold() for known in self.class_names]
        wanted = str(name).strip().casefold()
        for spelling in (wanted, wanted.replace("_", " ")):
            if spelling in names:
                return names.index(spelling)
        if wanted.isdecimal() and int(wanted) < len(names):
            return int(wanted)
        raise UsageError(
            f"The detector has no class '{name}'. It has 0 to {len(names) - 1}: "
            f"{', '.join(self.class_names)}."
        )

    def stream(
        self, video: Iterable[Frames], prefilter: Prefilter | None = None
    ) -> Iterator[Detections]:
        """One `Detections` for each frame. `prefilter` may be an `Enhancer`'s `step`."""
        return self.engine.run(
            video, lambda batch: self.step(prefilter(batch) if prefilter else batch)
        )

    def stream_with_frames(
        self, video: Iterable[Frames], prefilter: Prefilter | None = None
    ) -> Iterator[tuple[Detections, Frames]]:
        """Like `stream`, with each frame as the detector saw it."""

        def step(batch: Batch) -> list[tuple[Detections, Frames]]:
            batch = prefilter(batch) if prefilter else batch
            detections, frames = self.step(batch), batch.download()
            return [(found, frames[index]) for index, found in enumerate(detections)]

        return self.engine.run(video, step)

    def step(self, batch: Batch) -> list[Detections]:
        letterbox = Letterbox.fitting(batch.format, self.image_size, self._yolo.stride)
        found = candidates(self._yolo, letterbox.apply(batch.planes), self.confidence)
        if self._classes is not None:
            found = found[np.isin(found[:, 6], self._classes)]
        results = []
        for index, stamp in enumerate(batch.stamps):
            rows = found[found[:, 0] == index]
            boxes, scores, classes = rows[:, 1:5], rows[:, 5], rows[:, 6].astype(np.int64)
            kept = suppress(boxes, scores, classes, self.nms_iou)
            results.append(
                Detections(
                    frame=stamp.number,
                    size=batch.format.displayed_size,
                    boxes=letterbox.to_frame(boxes[kept]),
                    scores=scores[kept],
                    classes=classes[kept],
                    class_names=self.class_names,
                    time=None if stamp.time is None else float(stamp.time),
                    name=stamp.name,
                )
            )
        return results
