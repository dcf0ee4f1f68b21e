"""Lays a sweep out as points on its curves, and the jobs that each point needs."""

import logging
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from vvcenhance.encoders.discovery import find_encoder
from vvcenhance.encoders.encoder import EncodeSettings
from vvcenhance.errors import UsageError
from vvcenhance.evaluation.cache import Cache
from vvcenhance.evaluation.jobs import DetectJob, EncodeJob
from vvcenhance.evaluation.sequences import Footage, Sequence
from vvcenhance.evaluation.settings import SweepSettings
from vvcenhance.fingerprints import fingerprint
from vvcenhance.video.source import ReadOptions

log = logging.getLogger(__name__)

NO_FILTER = "none"
USUAL_QPS = (27, 32, 37, 42, 47)


@dataclass(frozen=True)
class Point:
    sequence: Sequence
    qp: int | None
    """None for the uncoded source."""
    model: str
    encode: EncodeJob | None
    detect: DetectJob


class Planner:
    """Loads the detector and the models once, so that a broken one stops the sweep at once."""

    def __init__(self, settings: SweepSettings, cache: Cache) -> None:
        self._cache, self.settings = cache, settings
        self.provenance: dict[str, object] = {
            "versions": {
                name: version(name)
                for name in ("vvcenhance", "torch", "av", "numpy", "scikit-image", "bjontegaard")
            }
        }
        self._check_detector()
        self._models = self._check_models()

    def _check_detector(self) -> None:
        settings = self.settings
        how = {"precision": settings.precision, "frame_step": settings.frame_step}
        if callable(settings.detector):
            self.class_names = tuple(settings.class_names)
            # Nothing tells whether a function has changed, so an unnamed one is never reused.
            name = settings.detector_name or f"a function ({uuid.uuid4().hex[:8]})"
            self._detector_key: dict[str, object] = how | {
                "function": name,
                "classes": fingerprint(self.class_names),
            }
        else:
            from vvcenhance.detection.download import find_weights
            from vvcenhance.detection.loader import load_yolo

            path = find_weights(settings.detector).absolute()
            name, yolo = path.name, load_yolo(path)
            self.settings = replace(settings, detector=path)
            self.class_names = yolo.layout.class_names
            self._detector_key = how | {
                "sha256": self._cache.digest(path),
                "nms_iou": settings.nms_iou,
                "image_size": settings.image_size or yolo.usual_size,
            }
        self.provenance["detector"] = {
            "name": name,
            "confidence": settings.confidence,
            **self._detector_key,
        }

    def _check_models(self) -> dict[str, Path]:
        from vvcenhance.postfilter.model_file import load_model, model_path

        paths = list(dict.fromkeys(model_path(model).absolute() for model in self.settings.models))
        models: dict[str, Path] = {}
        for path in paths:
            load_model(path)
            is_taken = path.stem in (NO_FILTER, *models)
            models[f"{path.stem} ({len(models) + 1})" if is_taken else path.stem] = path
        self.provenance["models"] = {
            name: {"sha256": self._cache.digest(path), "told_the_qp": self.settings.tell_qp}
            for name, path in models.items()
        }
        return models

    def points(self, sequences: list[Sequence], slots: int) -> list[Point]:
        qps = sorted(set(self.settings.qps or USUAL_QPS))
        to_encode = [sequence for sequence in sequences if not sequence.streams]
        # With few encodes, each may use several cores.
        threads = max(1, slots // max(1, len(to_encode) * len(qps)))
        encodes = {s.name: dict(self._encodes(s, qps, threads)) for s in to_encode}
        points = []
        for sequence in sequences:
            if sequence.source:
                points.append(self._point(sequence, None, NO_FILTER, sequence.source, None))
            jobs = encodes.get(sequence.name, {})
            made = {
                qp: Footage(job.output, ReadOptions(), job.output.stem) for qp, job in jobs.items()
            }
            for qp, stream in (sequence.streams or made).items():
                points += [
                    self._point(sequence, qp, model, stream, jobs.get(qp))
                    for model in (NO_FILTER, *self._models)
                ]
        self.provenance["sequences"] = {s.name: _describe(s, self._cache) for s in sequences}
        return points

    def _encodes(
        self, sequence: Sequence, qps: list[int], threads: int
    ) -> Iterator[tuple[int, EncodeJob]]:
        settings, source = self.settings, sequence.source
        assert source is not None
        encoder = find_encoder(settings.encoder)
        log.info(f"Encoder: {encoder}.")
        timed = replace(source, reading=replace(source.reading, fps=sequence.fps))
        for qp in qps:
            coding = EncodeSettings(
                qp, settings.config, settings.cfg and settings.cfg.absolute(), settings.preset
            )
            encoder.check(coding)
            identity = encoder.identity(coding)
            self.provenance["encoder"] = identity | {"qp": qps}
            output = self._cache.path("stream", [source.key, str(sequence.fps), identity], ".bin")
            yield (
                qp,
                EncodeJob(
                    f"{sequence.name}, QP {qp}, encoding", output, timed, encoder, coding, threads
                ),
            )

    def _point(
        self,
        sequence: Sequence,
        qp: int | None,
        model: str,
        footage: Footage,
        encode: EncodeJob | None,
    ) -> Point:
        if qp is not None and not 0 <= qp <= 63:
            raise UsageError(f"{sequence.name} has a stream at QP {qp}, outside 0 to 63.")
        path, told = self._models.get(model), qp if self.settings.tell_qp else None
        source = None if qp is None else sequence.source
        key = [
            footage.key,
            source and source.key,
            self._detector_key,
            path and [self._cache.digest(path), told],
        ]
        title = f"{sequence.name}, {'uncoded' if qp is None else f'QP {qp}'}, filter {model}"
        job = DetectJob(
            title,
            self._cache.path("run", key),
            footage,
            source,
            len(sequence),
            path,
            told,
            self.settings,
        )
        return Point(sequence, qp, model, encode, job)


def _describe(sequence: Sequence, cache: Cache) -> dict[str, object]:
    source, first = sequence.source, sequence.survey.first
    return {
        "group": sequence.group,
        "size": "{}x{}".format(*sequence.survey.size),
        "frames": f"{first}:{first + len(sequence)}",
        "fps": float(sequence.fps),
        "source": source and (cache.digest(source.path) if source.path.is_file() else source.key),
        "coded_elsewhere": {
            str(qp): cache.digest(stream.path) for qp, stream in sequence.streams.items()
        },
        "labels": f"{Path(sequence.labels.source).name}, {sequence.labels_key}",
    }
