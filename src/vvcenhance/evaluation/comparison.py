"""Source, decoded and enhanced frames side by side, with boxes: the paper's figure 5."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vvcenhance.boxes.detections import Detections
from vvcenhance.boxes.drawing import draw_boxes
from vvcenhance.boxes.json_formats import read_lines
from vvcenhance.evaluation.jobs import DETECTIONS, PREVIEW, preview_frame
from vvcenhance.evaluation.plan import NO_FILTER, Point

_SHOWN_QP = 42
_CAPTION_HEIGHT, _MARGIN, _LEAST_WIDTH = 30, 6, 400


def write_comparison(points: Sequence[Point], confidence: float, path: Path) -> bool:
    """`points` are one sequence's. False if none of its streams has been through a detector."""
    finished = [point for point in points if point.detect.output.exists()]
    qps = [point.qp for point in finished if point.qp is not None]
    if not qps:
        return False
    qp = min(qps, key=lambda qp: abs(qp - _SHOWN_QP))
    shown = [point for point in finished if point.qp in (None, qp)]
    pictures = [_picture(point, confidence) for point in shown]
    width, height = pictures[0].width + _MARGIN, pictures[0].height + _CAPTION_HEIGHT
    sheet = Image.new("RGB", (width * len(shown) - _MARGIN, height), "white")
    for index, (point, picture) in enumerate(zip(shown, pictures, strict=True)):
        coded = f"decoded, QP {qp}" if point.model == NO_FILTER else f"enhanced by {point.model}"
        caption = "source" if point.qp is None else coded
        sheet.paste(picture, (index * width, _CAPTION_HEIGHT))
        ImageDraw.Draw(sheet).text(
            (index * width + 2, 2), caption, "black", ImageFont.load_default(20)
        )
    sheet.save(path, quality=90)
    return True


def _picture(point: Point, confidence: float) -> Image.Image:
    job = point.detect
    number = preview_frame(job.length, job.settings.frame_step)
    with (job.output / DETECTIONS).open(encoding="utf-8") as file:
        wanted = (
            line
            for index, line in enumerate(file)
            if index in (0, number // job.settings.frame_step)
        )
        found = read_lines(wanted, job.title)
    boxes = found.boxes[(found.boxes.frame == number) & (found.boxes.score >= confidence)]
    corners = np.hstack([boxes.xywh[:, :2], boxes.xywh[:, :2] + boxes.xywh[:, 2:]]).astype(
        np.float32
    )
    names = tuple(name for _, name in sorted(found.class_names.items()))
    detections = Detections(
        number,
        point.sequence.survey.size,
        corners,
        boxes.score.astype(np.float32),
        boxes.category,
        names,
    )
    with Image.open(job.output / PREVIEW) as picture:
        scale = max(1, _LEAST_WIDTH // picture.width)
        return draw_boxes(
            picture.resize((picture.width * scale, picture.height * scale)), detections
        )
