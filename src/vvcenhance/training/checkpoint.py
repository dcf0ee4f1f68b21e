"""What a run keeps on disk, so that it can go on after a kill."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec
import torch
from torch import Tensor

from vvcenhance.errors import VvcEnhanceError
from vvcenhance.outputs import staged_file
from vvcenhance.training.recipes import Recipe

VERSION = 2


@dataclass(frozen=True)
class Plan:
    """What a run settled at its start. An upgrade may bring other recipes and another model."""

    recipe: Recipe
    origin: dict[str, str]
    """The part of the model's record that is known before training."""


@dataclass
class Checkpoint:
    job: str
    """A fingerprint of the data and settings. Only the same job may resume."""
    plan: Plan
    scales: dict[str, float]
    """What each term of the loss is multiplied by."""
    unfiltered_loss: float
    best_weights: dict[str, Tensor]
    step: int = 0
    seconds: float = 0
    held_out_losses: dict[int, float] = field(default_factory=dict)
    """By step."""
    training_losses: list[float] = field(default_factory=list)
    states: dict[str, Any] = field(default_factory=dict)
    """Of the network, the optimiser and the gradient scaler."""

    def save(self, path: Path) -> None:
        with staged_file(path, overwrite=True) as staged, staged.open("wb") as file:
            plan = msgspec.to_builtins(self.plan)
            torch.save({"version": VERSION, **vars(self), "plan": plan}, file)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            fields = torch.load(path, "cpu", weights_only=True)
            version = fields.pop("version")
            if version == VERSION:
                return cls(plan=msgspec.convert(fields.pop("plan"), Plan), **fields)
        except Exception as error:  # Damaged pickles fail in every conceivable way.
            raise VvcEnhanceError(f"{path} is damaged. Delete it to start again.") from error
        raise VvcEnhanceError(
            f"{path} has checkpoint format {version}, which this vvcenhance cannot resume."
        )
