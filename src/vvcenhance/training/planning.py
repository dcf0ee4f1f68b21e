"""Where a run starts, and the record of what went into it."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from vvcenhance.fingerprints import file_digest, fingerprint
from vvcenhance.postfilter.model_file import load_model, model_path
from vvcenhance.postfilter.network import Network, new_network
from vvcenhance.training.checkpoint import Plan
from vvcenhance.training.pairs import Pair
from vvcenhance.training.recipes import changes_to
from vvcenhance.training.settings import TrainSettings


def begin(settings: TrainSettings, judges: dict[str, Path]) -> tuple[Network, Plan]:
    recipe, wanted = settings.recipe, settings.recipe.shape
    against = {role: _record(path, is_filter=role == "teacher") for role, path in judges.items()}
    origin = {"trained_against": json.dumps(against)}
    if settings.teacher:
        recipe = replace(recipe, terms={"teacher": 1})
    if not settings.init:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            return new_network(wanted), Plan(recipe, origin)
    network = load_model(settings.init).network
    if network.shape.qp_range and wanted.qp_range:
        # These two say how a network is used, not what it is made of.
        network.shape = replace(
            network.shape, qp_range=wanted.qp_range, working_size=wanted.working_size
        )
    origin["started_from"] = json.dumps(_record(model_path(settings.init), is_filter=True))
    recipe = replace(recipe, shape=network.shape, learning_rate=recipe.fine_tuning_rate)
    return network, Plan(recipe, origin)


def job_fingerprint(settings: TrainSettings, judges: dict[str, Path], pairs: Sequence[Pair]) -> str:
    """Of what the user chose, and of nothing that an upgrade changes."""
    init = settings.init and (settings.init == "default" or file_digest(Path(settings.init)))
    return fingerprint(
        [
            {role: file_digest(path) for role, path in judges.items()},
            [init, settings.recipe.name, changes_to(settings.recipe)],
            [settings.seed, settings.image_size],
            [pair.path.parts[-2:] for pair in pairs],
        ]
    )


def describe_data(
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


def _record(path: Path, *, is_filter: bool) -> dict[str, object]:
    record: dict[str, object] = {"name": path.name, "sha256": file_digest(path)}
    for key, text in load_model(path).origin.items() if is_filter else ():
        try:
            record[key] = json.loads(text)  # As text, its escapes would double each generation.
        except ValueError:
            record[key] = text
    return record
