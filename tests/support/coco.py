import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def as_results(found):
    rows = zip(
        *(column.tolist() for column in (found.frame, found.category, found.xywh, found.score)),
        strict=True,
    )
    return [
        dict(zip(("image_id", "category_id", "bbox", "score"), row, strict=True)) for row in rows
    ]


def as_dataset(labels, frames):
    annotations = [
        {"id": number, "area": 1, "iscrowd": int(ignored), **box}
        for number, (box, ignored) in enumerate(
            zip(as_results(labels), labels.ignored, strict=True), 1
        )
    ]
    categories = [{"id": n, "name": f"class {n}"} for n in np.unique(labels.category).tolist()]
    return {
        "info": {},
        "images": [{"id": n} for n in frames],
        "annotations": annotations,
        "categories": categories,
    }


def evaluate_with_pycocotools(results, dataset, thresholds):
    """AP by class, over all areas and with no cap on boxes."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = dataset
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.params.iouThrs, evaluation.params.maxDets = np.array(thresholds), [10**9]
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e18]], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    aps = evaluation.eval["precision"].mean((0, 1, 3, 4))
    return {int(n): ap for n, ap in zip(evaluation.params.catIds, aps, strict=True) if ap >= 0}


def pycocotools_aps(found, labels, thresholds):
    frames = np.union1d(found.frame, labels.frame).tolist()
    return evaluate_with_pycocotools(as_results(found), as_dataset(labels, frames), thresholds)
