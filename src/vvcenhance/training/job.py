"""The whole of `train`: pairs, the loop, and the model with its record of origin."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import torch

from vvcenhance.detection.download import find_weights
from vvcenhance.detection.loader import load_yolo
from vvcenhance.encoders.discovery import find_encoder
from vvcenhance.encoders.encoder import EncodeSettings
from vvcenhance.engine.engine import Engine
from vvcenhance.errors import UsageError
from vvcenhance.fingerprints import file_digest, fingerprint
from vvcenhance.outputs import check_writable, staged_file
from vvcenhance.postfilter.model_file import Model, load_model, model_path
from vvcenhance.postfilter.network import Network
from vvcenhance.progress import StageProgress
from vvcenhance.training.checkpoint import Checkpoint
from vvcenhance.training.coding import Coding, make_pairs
from vvcenhance.training.curve import write_curve
from vvcenhance.training.losses import Critic
from vvcenhance.training.pairs import Pair, pairs_in
from vvcenhance.training.recipes import DEFAULT, Recipe
from vvcenhance.training.resnet import ResNet
from vvcenhance.training.sampling import Sampler, hold_out
from vvcenhance.training.sources import find_sources
from vvcenhance.training.trainer import Budget, DivergedError, Trainer
from vvcenhance.video.source import ReadOptions

log = logging.getLogger(__name__)

DEFAULT_MINUTES = 20


@dataclass(frozen=True)
class TrainSettings:
    weights: str | Path = "yolov7"
    recipe: Recipe = DEFAULT
    init: str | Path | None = None
    """`default` or a model file to start from. Its layers then take the place of the recipe's."""
    resnet: Path | None = None
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    image_size: int | None = None
    encoder: str | Path | None = None
    preset: str | None = None
    cache: Path | None = None
    """Where pairs are kept: `vvcenhance-pairs` beside the output by default."""
    jobs: int | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True)
class TrainReport:
    """Losses are on the held-out pairs."""

    unfiltered_loss: float
    loss_before: float
    loss_after: float
    steps: int
    minutes: float
    training_pairs: int
    held_out_pairs: int


def train_model(
    sources: Sequence[str | os.PathLike[str]],
    output: Path,
    settings: TrainSettings,
    *,
    engine: Engine | None = None,
    overwrite: bool = False,
    progress: StageProgress = lambda stage, done: None,
) -> TrainReport:
    """Sources are videos, pictures, folders of them, or a cache of pairs. The same call resumes."""
    engine, output = engine or Engine(), Path(output)
    files = {"detector": find_weights(settings.weights), "resnet": settings.resnet}
    files["init"] = model_path(settings.init) if settings.init else None
    inputs = [*map(Path, sources), *filter(None, files.values())]
    outputs = [output, *(output.with_name(f"{output.stem}.loss.{kind}") for kind in ("csv", "png"))]
    for path in outputs:
        check_writable(path, overwrite=overwrite, inputs=inputs)

    recipe, yolo = settings.recipe, load_yolo(files["detector"] or "")
    start = _starting_model(settings)
    if settings.init:
        recipe = replace(recipe, shape=start.network.shape, learning_rate=recipe.fine_tuning_rate)
    resnet = engine.prepare(ResNet(settings.resnet)) if settings.resnet else None
    pairs = _gather_pairs(sources, output, settings, progress)
    halves = hold_out(pairs)
    image_size = settings.image_size or yolo.usual_size
    samplers = [Sampler(half, recipe, yolo.stride, image_size, engine.device) for half in halves]
    critic = Critic(engine.prepare(yolo), resnet, recipe.terms)
    trainer = Trainer(start.network, critic, samplers, recipe, engine, settings.seed)

    named = {
        role: {"name": path.name, "sha256": file_digest(path)}
        for role, path in files.items()
        if path
    }
    data = [(pair.path.parent.name, pair.path.name) for pair in pairs]
    job = fingerprint([named, asdict(recipe), settings.seed, image_size, data])
    checkpoint = output.with_name(f"{output.stem}.checkpoint")
    state = _start_or_resume(trainer, checkpoint, job, overwrite)
    budget = Budget(
        settings.steps, settings.minutes or (None if settings.steps else DEFAULT_MINUTES)
    )
    try:
        trainer.run(state, budget, checkpoint, lambda done: progress("Training", done))
    except DivergedError:
        checkpoint.unlink(missing_ok=True)
        raise
    except torch.OutOfMemoryError as error:
        raise UsageError(f"{engine.device} ran out of memory. Pass a smaller --batch.") from error

    losses = state.held_out_losses
    report = TrainReport(
        state.unfiltered_loss,
        losses[0],
        min(losses.values()),
        state.step,
        state.seconds / 60,
        *map(len, halves),
    )
    if report.loss_after == report.loss_before:
        log.warning(
            f"Training did not lower the held-out loss, so {output} is the model it began with."
        )
    start.network.load_state_dict(state.best_weights)
    origin = {
        "trained_against": {role: named[role] for role in ("detector", "resnet") if role in named},
        "trained_on": _describe(sources, pairs),
        "training": {**asdict(report), "seed": settings.seed, "recipe": asdict(recipe)},
        "started_from": settings.init and {**named["init"], **start.origin},
    }
    model = Model(start.network, {key: json.dumps(value) for key, value in origin.items() if value})
    with ExitStack() as stack:
        staged, table, picture = (
            stack.enter_context(staged_file(p, overwrite=overwrite)) for p in outputs
        )
        staged.write_bytes(model.to_bytes())
        write_curve(state, table, picture)
    checkpoint.unlink(missing_ok=True)
    return report


def _starting_model(settings: TrainSettings) -> Model:
    wanted = settings.recipe.shape
    if not settings.init:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            return Model(Network(wanted))
    model = load_model(settings.init)
    shape = model.network.shape
    if shape.qp_range and wanted.qp_range:
        # These two say how a network is used, not what it is made of.
        model.network.shape = replace(
            shape, qp_range=wanted.qp_range, working_size=wanted.working_size
        )
    return model


def _gather_pairs(
    sources: Sequence[str | os.PathLike[str]],
    output: Path,
    settings: TrainSettings,
    progress: StageProgress,
) -> list[Pair]:
    ready = {Path(source): pairs_in(Path(source)) for source in sources}
    pairs = [pair for found in ready.values() for pair in found]
    if footage := find_sources(source for source, found in ready.items() if not found):
        encoder = find_encoder(settings.encoder)
        preset = settings.preset or ("faster" if encoder.presets else None)
        encoder.check(EncodeSettings(qp=42, preset=preset))
        log.info(f"Encoder: {encoder}.")
        coding = Coding(encoder, preset, settings.reading, settings.recipe.codings)
        cache = settings.cache or output.with_name("vvcenhance-pairs")
        pairs += make_pairs(
            footage,
            cache,
            coding,
            settings.jobs,
            lambda done, total: progress("Coding", done / total),
        )
    return sorted(pairs, key=lambda pair: pair.path.parts[-2:])


def _start_or_resume(trainer: Trainer, checkpoint: Path, job: str, overwrite: bool) -> Checkpoint:
    if checkpoint.exists():
        state = Checkpoint.load(checkpoint)
        if state.job == job:
            log.info(f"Resuming at step {state.step}, from {checkpoint}.")
            trainer.resume(state)
            return state
        if not overwrite:
            raise UsageError(
                f"{checkpoint} is from an unfinished run with other data or settings. "
                "Repeat that command to resume it, or pass --overwrite to start again."
            )
    return trainer.start(job)


def _describe(
    sources: Sequence[str | os.PathLike[str]], pairs: Sequence[Pair]
) -> dict[str, object]:
    """Names only: a model that is shared should not tell where its data lay."""
    infos = [pair.info for pair in pairs]
    return {
        "sources": [Path(source).absolute().name for source in sources][:100],
        "clips": len({info.source for info in infos if info.is_video}),
        "photos": len({info.group for info in infos if not info.is_video}),
        "encoders": sorted({info.encoder for info in infos}),
        "qps": [min(info.qp for info in infos), max(info.qp for info in infos)],
    }
