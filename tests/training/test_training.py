import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from support.clips import format_of, read_frames, write_phone_clip, write_y4m
from support.models import TINY_PYRAMID

from vvcenhance import Engine, UsageError, VvcEnhanceError
from vvcenhance.postfilter.model_file import load_model
from vvcenhance.training import trainer
from vvcenhance.training.job import train_model
from vvcenhance.training.pairs import pairs_in
from vvcenhance.training.recipes import DEFAULT, PAPER, RECIPES
from vvcenhance.training.sampling import hold_out
from vvcenhance.training.settings import TrainSettings
from vvcenhance.training.soap import Soap
from vvcenhance.training.sources import find_sources

QUICK = replace(DEFAULT, shape=TINY_PYRAMID, crop=32, batch=2, held_out_batches=3, codings=(1,))


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    write_y4m(folder / "clean.y4m", format_of(64, 64), 7)
    write_phone_clip(folder / "phone.mp4")
    for index in range(3):
        Image.fromarray(skimage.data.coffee()[100 * index :, 200:][:65, :81]).save(
            folder / f"p{index}.png"
        )
    (folder / "notes.txt").write_text("not footage")
    return folder


@pytest.fixture
def train(footage, tiny_yolo, tmp_path_factory):
    def call(
        output="m.safetensors", progress=lambda stage, done: None, sources=(footage,), **changes
    ):
        cache = tmp_path_factory.getbasetemp() / "pairs"
        settings = TrainSettings(tiny_yolo, QUICK, steps=6, encoder="x265", cache=cache)
        return train_model(
            sources,
            Path(output),
            replace(settings, **changes),
            engine=Engine("cpu", "fp32"),
            progress=progress,
        )

    return call


def weights(path):
    return torch.cat([value.flatten() for value in load_model(path).network.state_dict().values()])


def test_the_everyday_command(footage, tiny_yolo, cli, active_model):
    arguments = [
        "--init",
        active_model,
        "--weights",
        tiny_yolo,
        "--steps",
        2,
        "--batch",
        1,
        "--learning-rate",
        0.003,
        "--json",
    ]
    run = cli("train", footage, "--out", "m.safetensors", "--encoder", "x265", *arguments)
    report, origin = json.loads(run.stdout), load_model("m.safetensors").origin
    assert report["loss_after"] <= report["loss_before"] != report["unfiltered_loss"]
    assert ("phone.mp4 (h264, to 32x42)" in run.stderr, "clean.y4m" in run.stderr) == (True, False)
    assert ("tiny.pt" in origin["trained_against"], "HEVC" in origin["trained_on"]) == (True, True)
    assert json.loads(origin["training"])["recipe"]["learning_rate"] == 0.003
    assert str(footage.parent) not in json.dumps(origin)
    assert sorted(p.name for p in Path().iterdir()) == [
        "m.loss.csv",
        "m.loss.png",
        "m.safetensors",
        "vvcenhance-pairs",
    ]

    training, held_out = hold_out(pairs_in(Path("vvcenhance-pairs")))
    assert {p.info.group for p in training}.isdisjoint(p.info.group for p in held_out)
    assert all(27 <= pair.info.qp <= 47 for pair in training)
    program = "import sys; sys.modules['av'] = None; from vvcenhance.cli import main; main()"
    again = [
        sys.executable,
        "-c",
        program,
        "train",
        footage,
        "--encoder",
        "x265",
        "--out",
        "n.safetensors",
    ]
    assert json.loads(subprocess.check_output([*again, *map(str, arguments)])) == pytest.approx(
        report, abs=1
    )


def test_the_papers_recipe_lowers_the_loss_and_enhance_runs_it(train, cli):
    report = train(recipe=replace(PAPER, crop=32, held_out_batches=4), steps=10)
    assert report.loss_after < report.loss_before == pytest.approx(report.unfiltered_loss)
    assert load_model("m.safetensors").network.shape == PAPER.shape
    assert (
        cli(
            "enhance", write_y4m(Path("a.y4m"), count=1), "o.y4m", "--model", "m.safetensors"
        ).returncode
        == 0
    )
    assert len(read_frames("o.y4m")) == 1


def test_a_killed_run_resumes_to_the_same_model(train, monkeypatch, active_model):
    def kill(stage, done):
        if stage == "Training" and done > 0.8:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setitem(RECIPES, "default", QUICK)
    common = {"steps": 14, "init": active_model}
    whole = train("whole.safetensors", **common)
    with pytest.raises(KeyboardInterrupt):
        train(progress=kill, **common)
    assert not Path("m.safetensors").exists()
    with pytest.raises(UsageError, match="other data or settings"):
        train(seed=1, **common)
    # An upgrade brings another recipe under the same name.
    common["recipe"] = RECIPES["default"] = replace(QUICK, terms={"pixels": 1})
    steps = []
    resumed = train(progress=lambda stage, done: steps.append(done), **common)
    assert (len(steps), resumed.loss_after) == (3, whole.loss_after)
    assert resumed.loss_after < resumed.loss_before
    assert torch.equal(weights("m.safetensors"), weights("whole.safetensors"))


def test_a_new_network_learns_to_copy_a_teacher_without_a_detector(train, active_model):
    report = train(teacher=active_model, weights="absent.pt", steps=60)
    assert report.loss_after < 0.7 * report.loss_before
    model = load_model("m.safetensors")
    assert model.network.shape == TINY_PYRAMID
    assert list(json.loads(model.origin["trained_against"])) == ["teacher"]


def test_sharing_a_batch_among_cores_keeps_the_loss(train, active_model):
    usual, curves = torch.get_num_threads(), []
    try:
        for cores in (1, 2):
            torch.set_num_threads(cores)
            train(f"{cores}.safetensors", recipe=replace(QUICK, batch=5), init=active_model)
            curves.append(np.genfromtxt(f"{cores}.loss.csv", delimiter=",", skip_header=1))
    finally:
        torch.set_num_threads(usual)
    assert curves[0] == pytest.approx(curves[1], rel=1e-3, nan_ok=True)


def test_it_never_ends_worse_than_it_began(train, identity_model, monkeypatch):
    def blunder(optimiser):
        for group in optimiser.param_groups:
            group["params"][0].data.add_(torch.randn_like(group["params"][0]), alpha=0.01)

    monkeypatch.setattr(Soap, "step", blunder)
    report = train(init=identity_model)
    assert report.loss_after == report.loss_before
    assert torch.equal(weights("m.safetensors"), weights(identity_model))


def test_a_diverged_run_saves_nothing(train):
    with pytest.raises(VvcEnhanceError, match="diverged"):
        train(recipe=replace(QUICK, learning_rate=1e12))
    assert not list(Path().iterdir())


def test_it_stops_by_minutes(train):
    assert train(steps=None, minutes=1e-6).steps == 1


def test_unreadable_sources_are_all_named_before_any_work(train, footage):
    for name in ("a.mp4", "b.png"):
        Path(name).write_text("junk")
    with pytest.raises(VvcEnhanceError, match=r"(?s)a\.mp4.*b\.png"):
        train(sources=[footage, "a.mp4", "b.png"], cache=Path("pairs"))
    assert not Path("pairs").exists()


def test_numbered_frames_are_a_clip_and_other_pictures_are_photos():
    for folder, step in (("clip", 1), ("photos", 7)):
        Path("data", folder).mkdir(parents=True)
        for index in range(8):
            Image.new("RGB", (16, 16)).save(f"data/{folder}/{index * step}.png")
    sources = find_sources(["data"])
    assert (sources[0], len(sources)) == (Path("data/clip"), 9)


def test_soap_solves_a_badly_conditioned_problem_faster_than_adam():
    chance = torch.Generator().manual_seed(0)
    inputs = (
        torch.randn(200, 12, generator=chance)
        * torch.logspace(0, -2, 12)
        @ torch.randn(12, 12, generator=chance)
    )
    wanted = inputs @ torch.randn(12, 4, generator=chance)

    def final_loss(kind):
        weight = torch.zeros(12, 4, requires_grad=True)
        optimiser = kind([weight], lr=0.03)
        for step in range(600):
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 600)
            optimiser.zero_grad()
            (loss := (inputs @ weight - wanted).square().mean()).backward()
            optimiser.step()
        return loss.item()

    assert final_loss(Soap) < final_loss(torch.optim.Adam) / 3
