"""Timers, and the inputs that are timed."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import torch
from support.clips import format_of, make_frames, raw_bytes

from vvcenhance import Engine, create_video, open_video

COMMAND = [sys.executable, "-m", "vvcenhance"]
SIZES = {"small": (416, 240), "usual": (1920, 1080), "large": (3840, 2160)}


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float | None = None


def time_process(arguments, stdin=None, repeats=1):
    """From start to exit: the quickest run, and the peak memory of the process and its children."""
    timings = []
    for _ in range(repeats):
        with open(stdin or os.devnull, "rb") as given:  # noqa: PTH123
            started, peak = time.perf_counter(), 0
            process = psutil.Popen(
                list(map(str, arguments)),
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            while (status := _wait(process)) is None:
                peak = max(peak, _memory(process))
        assert status == 0, f"exit status {status}: {arguments}"
        timings.append(Timing(time.perf_counter() - started, peak / 1e6))
    return min(timings, key=lambda timing: timing.seconds)


def _wait(process):
    try:
        return process.wait(0.05)
    except psutil.TimeoutExpired:
        return None


def _memory(process):
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def time_command(*arguments, **options):
    return time_process([*COMMAND, *arguments], **options)


def time_call(work, repeats=3):
    """Seconds for the quickest of a few calls, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        with torch.inference_mode():
            work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return min(times[1:])


@cache
def clip(size, count, suffix=".yuv"):
    """A pan over a photograph, in the current folder."""
    width, height = SIZES[size]
    path = Path(f"{size}{count}_{width}x{height}_30{suffix}").absolute()
    if suffix == ".yuv":
        frames = make_frames(format_of(width, height), min(count, 10))
        with path.open("wb") as file:
            for number in range(count):
                file.write(raw_bytes([frames[number % len(frames)]]))
        return path
    crf = 30 if suffix == ".mp4" else None
    with open_video(clip(size, count)) as video, create_video(path, video, crf=crf) as writer:
        for frame in video:
            writer.write(frame)
    return path


def report(work, frames, timing, baseline=None, against="", network_seconds=None):
    """One row. `baseline` and `network_seconds` are for a frame."""
    each = timing.seconds / frames
    cells = [
        work,
        f"{1 / each:.2f}",
        f"{timing.peak_mb:.0f}" if timing.peak_mb else "",
        f"{max(0, 1 - network_seconds / each):.0%}" if network_seconds else "",
        f"{baseline / each:.2f}x {against}" if baseline else "",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def print_header():
    engine = Engine()
    print(
        f"torch {torch.__version__}, {engine.device}, {engine.dtype}, "
        f"{torch.get_num_threads()} threads\n"
    )
    print("| work | frames/s | peak MB | outside the network | speed |\n|---|--:|--:|--:|---|")
