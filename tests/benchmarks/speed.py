"""Times every command and the API, each beside its baseline in the same run.

From the `tests` folder: python -m benchmarks.speed [SECTION ...]
It uses CUDA where there is one. Set TMPDIR to a tmpfs to leave the disk out.
"""

import json
import sys
import tempfile
import time
from collections import deque
from contextlib import chdir
from pathlib import Path

import numpy as np
from benchmarks import peers
from benchmarks.measuring import (
    SIZES,
    Timing,
    clip,
    print_header,
    report,
    time_call,
    time_command,
    time_process,
)
from support.coco import as_dataset, as_results, evaluate_with_pycocotools

from vvcenhance import Detector, Engine, Enhancer, VvcEnhanceError, load_yolo, open_video
from vvcenhance.boxes.box_set import Boxes
from vvcenhance.encoders.discovery import find_encoder
from vvcenhance.postfilter.model_file import Model, load_model
from vvcenhance.postfilter.network import new_network
from vvcenhance.postfilter.shape import Shape
from vvcenhance.training.recipes import PAPER

SHARED = Path(__file__).resolve().parents[3] / "shared"
YOLO = SHARED / "yolo/yolov5n.pt"
ON_CUDA = Engine().device.type == "cuda"
LENGTH = 3000 if ON_CUDA else 400


def streamed(runner, path):
    started = time.perf_counter()
    with open_video(path) as video:
        deque(runner.stream(video), maxlen=0)
    return Timing(time.perf_counter() - started)


def network_seconds(size, network=None):
    """The engine's time for a frame, when it runs the network and nothing else."""
    engine, network = Engine(), network or load_model().network
    ready, x = engine.prepare(network), peers.network_input(network, *SIZES[size]).to(engine.device)
    with open_video(clip("small", 10)) as video:
        frames = list(video)

    def step(batch):
        return [ready(x.expand(len(batch.stamps), -1, -1, -1)).sum().item()]

    return time_call(lambda: deque(engine.run(frames, step), maxlen=0), 1) / len(frames)


def enhance_command(source, output="o.yuv", *more, **options):
    return time_command("enhance", source, output, "--qp", 42, "--overwrite", *more, **options)


def enhance():
    paper, network = peers.paper_seconds(), load_model().network
    inside, source = network_seconds("usual"), clip("usual", LENGTH)
    whole = enhance_command(source)
    report(f"enhance, 1080p, {LENGTH} frames", LENGTH, whole, paper, "the paper's network", inside)
    api = streamed(Enhancer(qp=42), source)
    report("the same through the API", LENGTH, api, paper, "the paper's network", inside)
    runtimes = {"eager PyTorch": peers.eager_seconds(network, *SIZES["usual"])}
    report(
        "the same API", LENGTH, api, runtimes["eager PyTorch"], "its bare network in eager PyTorch"
    )
    for name, seconds in (runtimes | peers.other_runtimes(network, *SIZES["usual"])).items():
        report("the same command", LENGTH, whole, seconds, f"its bare network in {name}")
    others = {"like the starter": (Shape(), LENGTH // 8), "the paper's": (PAPER.shape, 300)}
    for name, (shape, count) in list(others.items())[: 2 if ON_CUDA else 1]:
        Path("other.safetensors").write_bytes(Model(other := new_network(shape)).to_bytes())
        timing = enhance_command(clip("usual", count), "o.yuv", "--model", "other.safetensors")
        eager = peers.eager_seconds(other, *SIZES["usual"])
        report(
            f"enhance, 1080p, a network {name}",
            count,
            timing,
            eager,
            "its bare network in eager PyTorch",
        )


def sizes():
    for size, count in (("small", 10), ("small", 100), ("large", 10), ("large", 100)):
        label, inside = "{}x{}, {} frames".format(*SIZES[size], count), network_seconds(size)
        report(
            f"enhance, {label}", count, enhance_command(clip(size, count)), network_seconds=inside
        )
        report(
            f"API, {label}",
            count,
            streamed(Enhancer(qp=42), clip(size, count)),
            network_seconds=inside,
        )


def formats():
    count, inside = 60, network_seconds("usual")
    raw = enhance_command(clip("usual", count))
    timings = {
        f"{suffix or 'PNG'} in": enhance_command(clip("usual", count, suffix))
        for suffix in (".y4m", ".mp4", ".mkv", "")
    }
    timings["pipe in and out"] = enhance_command("-", "-", stdin=clip("usual", count, ".y4m"))
    if SHARED.is_dir():
        timings["VVC in"] = enhance_command(
            SHARED / "accuracy/MOT16-09/qp42.266", "o.yuv", "--frames", f":{count}"
        )
    for name, *arguments in (
        [".y4m", "o.y4m"],
        [".mp4", "o.mp4"],
        [".mkv", "o.mkv"],
        ["--crf", "o.mp4", "--crf", 23],
        ["PNG", "o"],
    ):
        timings[f"{name} out"] = enhance_command(clip("usual", count), *arguments)
    for name, timing in timings.items():
        report(
            f"enhance, 1080p, {count} frames, {name}",
            count,
            timing,
            raw.seconds / count,
            "raw YUV",
            inside,
        )


def start_up():
    baseline = time_process([sys.executable, "-c", "import torch"], repeats=3).seconds / 10
    found, labels = random_boxes(10, 20)
    write_boxes(found, labels, 10)
    report(
        "enhance, 416x240, 10 frames",
        10,
        enhance_command(clip("small", 10), repeats=3),
        baseline,
        "`import torch`",
    )
    report(
        "score, 10 frames",
        10,
        time_command("score", "d.json", "l.json", repeats=3),
        baseline,
        "`import torch`",
    )


def detect():
    full_width = peers.widened(load_yolo(SHARED / "yolo/v7-deploy.pt"), 8)
    for name, yolo, count in (
        ("YOLOv5n", load_yolo(YOLO), LENGTH // 4),
        ("YOLOv7, random weights", full_width, LENGTH // 40),
    ):
        eager, timing = (
            peers.eager_yolo_seconds(yolo, 384, 640),
            streamed(Detector(yolo), clip("usual", count)),
        )
        report(f"Detector API, 1080p, {name}", count, timing, eager, "its bare graph in eager fp32")
    for size, count in (("small", 10), ("usual", LENGTH // 4), ("large", 100)):
        timing = time_command(
            "detect", clip(size, count), "d.jsonl", "--weights", YOLO, "--overwrite"
        )
        report("detect, {}x{}, {} frames, YOLOv5n".format(*SIZES[size], count), count, timing)


def random_boxes(frames, each):
    """Labels, and four detections near each."""
    chance, count = np.random.default_rng(0), frames * each
    xywh = np.hstack([chance.uniform(0, 1000, (count, 2)), chance.uniform(20, 200, (count, 2))])
    labels = Boxes.of("", np.arange(count) // each, xywh.round(2), chance.integers(10, size=count))
    near = labels[np.arange(count).repeat(4)]
    shaken = (near.xywh + chance.uniform(0, 25, near.xywh.shape)).round(2)
    return Boxes.of(
        "", near.frame, shaken, near.category, chance.random(len(near)).round(5)
    ), labels


def write_boxes(found, labels, frames):
    Path("d.json").write_text(json.dumps(as_results(found)))
    Path("l.json").write_text(json.dumps(as_dataset(labels, range(frames))))


def score():
    frames = 10_000
    write_boxes(*random_boxes(frames, 25), frames)
    started = time.perf_counter()
    evaluate_with_pycocotools(
        *(json.loads(Path(name).read_text()) for name in ("d.json", "l.json")), [0.5]
    )
    theirs = time.perf_counter() - started
    ours = time_command("score", "d.json", "l.json", "--conf", 0)
    report(
        f"score, a million detections ({ours.seconds:.1f} s)",
        frames,
        ours,
        theirs / frames,
        "pycocotools",
    )


def encode():
    """With the encoder that `encode` would find, or else x265."""
    try:
        encoder, choice = find_encoder(), []
    except VvcEnhanceError:
        encoder, choice = find_encoder("x265"), ["--encoder", "x265"]
    count, width, height = 8 * 32 + 1, *((32, 32) if encoder.name == "VTM" else SIZES["small"])
    SIZES["coded"] = width, height
    one, every = (
        time_command(
            "encode", clip("coded", count), "o.bin", "--qp", 42, "--overwrite", *choice, *jobs
        )
        for jobs in (["--jobs", 1], [])
    )
    report(
        f"encode, {width}x{height}, {count} frames, {encoder}",
        count,
        every,
        one.seconds / count,
        "--jobs 1",
    )


def train():
    arguments = [
        "--weights",
        YOLO,
        "--encoder",
        "x265",
        "--init",
        "default",
        "--steps",
        10,
        "--overwrite",
    ]
    timing = time_command("train", clip("small", 100), "--out", "m.safetensors", *arguments)
    report("train, 10 steps with coding and validation; in crops", 40, timing)


def evaluate():
    folder = SHARED / "accuracy/TUD-Campus"
    arguments = [
        "evaluate",
        folder,
        "--labels",
        folder,
        "--out",
        "sweep",
        "--weights",
        YOLO,
        "--qp",
        "42,47",
    ]
    first, frames = time_command(*arguments), 65 * 4
    report("evaluate, 640x480, 2 QPs, YOLOv5n", frames, first)
    report(
        "the same again", frames, time_command(*arguments), first.seconds / frames, "the first time"
    )


SECTIONS = {
    section.__name__: section
    for section in (enhance, sizes, formats, start_up, detect, score, encode, train, evaluate)
}

if __name__ == "__main__":
    print_header()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in sys.argv[1:] or SECTIONS:
            if name in ("detect", "train", "evaluate") and not SHARED.is_dir():
                print(f"{name} needs the detectors in {SHARED}", file=sys.stderr)
            else:
                SECTIONS[name]()
