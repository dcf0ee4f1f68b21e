from dataclasses import replace

import numpy as np
import pytest
import torch
from support.clips import format_of, make_frames, write_y4m

from vvcenhance import Detector, Engine, Enhancer, Frames
from vvcenhance.training.job import train_model
from vvcenhance.training.recipes import DEFAULT
from vvcenhance.training.settings import TrainSettings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
FRAMES = make_frames(format_of(640, 360, "yuv420p10le"), 37)


def luma(engine):
    return Frames.join(list(Enhancer(qp=42, engine=engine).stream(FRAMES))).planes[0].astype(float)


def test_enhancing_agrees_with_the_cpu():
    reference = luma(Engine("cpu", "fp32"))
    assert np.abs(luma(Engine("cuda", "fp32")) - reference).max() <= 1
    assert 10 * np.log10(1023**2 / np.mean((luma(Engine("cuda")) - reference) ** 2)) > 44


def test_a_small_gpu_drops_no_frame():
    engine = Engine("cuda", batch=32)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(150e6 / torch.cuda.mem_get_info()[1])
    try:
        assert len(luma(engine)) == len(FRAMES)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_detecting_agrees_with_the_cpu(tiny_yolo):
    sides = (
        Detector(tiny_yolo, engine=Engine(name, "fp32")).stream(FRAMES) for name in ("cpu", "cuda")
    )
    for on_cpu, on_cuda in zip(*sides, strict=True):
        assert np.allclose(on_cpu.scores[:5], on_cuda.scores[:5], atol=0.005)


def test_training_in_mixed_precision_lowers_the_loss(tmp_path, tiny_yolo):
    settings = TrainSettings(tiny_yolo, replace(DEFAULT, crop=64), steps=100, encoder="x265")
    clip = write_y4m(tmp_path / "a.y4m", format_of(128, 128), 40)
    report = train_model([clip], tmp_path / "m.safetensors", settings, engine=Engine("cuda"))
    assert report.loss_after < report.loss_before
