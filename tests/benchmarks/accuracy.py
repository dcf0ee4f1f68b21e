"""A model's gains on ../shared/accuracy, as the model card gives them.

From the `tests` folder: python -m benchmarks.accuracy OUT [--detr] [--hide-qp] [--qp 42 47]
OUT is a sweep folder, so a repeat or a second model reuses what has been computed.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from vvcenhance import SweepSettings, evaluate
from vvcenhance.evaluation.statistics import bd_rate

SHARED = Path(__file__).resolve().parents[3] / "shared"
SETS = {"photos": ["photos"], "videos": ["KITTI-0001", "MOT16-09", "PETS09-S2L1", "TUD-Campus"]}
DETR_FRAME_STEPS = {"photos": 2, "videos": 4}


def summarise(name, rows):
    """Means over the set's sequences, in points; BD-rate on the geometric mean of their sizes."""
    curve = []
    for qp in sorted({row.qp for row in rows}):
        sides = [
            [r for r in rows if r.qp == qp and (r.model == "none") == plain]
            for plain in (True, False)
        ]
        before, after = (
            100 * np.array([[r.accuracy.map, r.accuracy.map_all, r.accuracy.f1] for r in side])
            for side in sides
        )
        gain, over_all, f1 = (after - before).mean(0)
        worst = (after - before)[:, :2].min()
        print(
            f"| {name} | {qp} | {before[:, 0].mean():.1f} | {gain:+.1f} | {over_all:+.1f} | "
            f"{f1:+.1f} | {worst:+.1f} |"
        )
        curve.append(
            (
                np.exp(np.mean(np.log([r.kbps for r in sides[0]]))),
                before[:, 0].mean(),
                after[:, 0].mean(),
            )
        )
    print(f"BD-rate, {name}: {bd_rate(*zip(*curve, strict=True))}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--qp", type=int, nargs="+")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--detr", action="store_true", help="needs the transformers package")
    parser.add_argument("--hide-qp", action="store_true")
    given = parser.parse_args()
    settings = SweepSettings(
        SHARED / "yolo/yolov5n.pt",
        models=[given.model],
        qps=given.qp,
        tell_qp=not given.hide_qp,
        jobs=given.jobs,
    )
    if given.detr:
        from benchmarks import detr

        settings = replace(settings, detector=detr.load_detr(), detector_name=detr.NAME)
    print("| set | QP | no filter | gain | over all confidences | F1 | worst sequence |")
    for name in given.sets:
        step = DETR_FRAME_STEPS[name] if given.detr else 1
        folders = [SHARED / "accuracy" / folder for folder in SETS[name]]
        results = evaluate(
            folders, SHARED / "accuracy", given.out / name, replace(settings, frame_step=step)
        )
        assert not results.failures, results.failures
        summarise(name, [row for row in results.rows if row.scope == "sequence"])


if __name__ == "__main__":
    main()
