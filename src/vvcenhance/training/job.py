"""The whole of `train`: pairs, the loop, and the model with its record of origin."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from vvcenhance.encoders.discovery import find_encoder
from vvcenhance.encoders.encoder import EncodeSettings
from vvcenhance.engine.engine import Engine
from vvcenhance.errors import UsageError
from vvcenhance.outputs import check_writable, staged_file
from vvcenhance.postfilter.model_file import Model, model_path
from vvcenhance.postfilter.network import new_network
from vvcenhance.progress import StageProgress
from vvcenhance.training.checkpoint import Checkpoint
from vvcenhance.training.coding import Coding, make_pairs
from vvcenhance.training.curve import write_curve
from vvcenhance.training.judges import Judges
from vvcenhance.training.pairs import Pair, pairs_in
from vvcenhance.training.planning import begin, describe_data, job_fingerprint
from vvcenhance.training.sampling import Sampler, hold_out
from vvcenhance.training.settings import TrainSettings
from vvcenhance.training.sources import find_sources
from vvcenhance.training.trainer import Budget, DivergedError, Trainer

log = logging.getLogger(__name__)

DEFAULT_MINUTES = 20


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
    judges = Judges(settings)
    inputs = [*map(Path, sources), *judges.files.values()]
    inputs += [model_path(settings.init)] if settings.init else []
    outputs = [output, *(output.with_name(f"{output.stem}.loss.{kind}") for kind in ("csv", "png"))]
    for path in outputs:
        check_writable(path, overwrite=overwrite, inputs=inputs)

    network, plan = begin(settings, judges.files)
    pairs = _gather_pairs(sources, output, settings, progress)
    job = job_fingerprint(settings, judges.files, pairs)
    checkpoint = output.with_name(f"{output.stem}.checkpoint")
    if state := _unfinished(checkpoint, job, overwrite):
        network, plan = new_network(state.plan.recipe.shape), state.plan

    halves = hold_out(pairs)
    image_size = settings.image_size or judges.usual_size
    samplers = [
        Sampler(half, plan.recipe, judges.stride, image_size, engine.device) for half in halves
    ]
    critic = judges.critic(engine, plan.recipe.terms)
    trainer = Trainer(network, critic, samplers, plan.recipe, engine, settings.seed)
    if state:
        trainer.resume(state)
    else:
        state = trainer.start(job, plan)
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
    network.load_state_dict(state.best_weights)
    training = {**asdict(report), "seed": settings.seed, "recipe": asdict(plan.recipe)}
    origin = {
        "trained_on": json.dumps(describe_data(sources, pairs)),
        "training": json.dumps(training),
    }
    model = Model(network, plan.origin | origin)
    with ExitStack() as stack:
        staged, table, picture = (
            stack.enter_context(staged_file(p, overwrite=overwrite)) for p in outputs
        )
        staged.write_bytes(model.to_bytes())
        write_curve(state, table, picture)
    checkpoint.unlink(missing_ok=True)
    return report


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


def _unfinished(checkpoint: Path, job: str, overwrite: bool) -> Checkpoint | None:
    if not checkpoint.exists():
        return None
    state = Checkpoint.load(checkpoint)
    if state.job == job:
        log.info(f"Resuming at step {state.step}, from {checkpoint}.")
        return state
    if not overwrite:
        raise UsageError(
            f"{checkpoint} is from an unfinished run with other data or settings. "
            "Repeat that command to resume it, or pass --overwrite to start again."
        )
    return None
