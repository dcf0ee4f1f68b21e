"""Every choice that a training run makes."""

from dataclasses import dataclass, field
from typing import Literal

from vvcenhance.postfilter.network import Shape


@dataclass(frozen=True)
class Recipe:
    name: str
    shape: Shape
    optimiser: Literal["adam", "soap"]
    learning_rate: float
    fine_tuning_rate: float
    """In place of `learning_rate`, when the run starts from a trained model."""
    decays: bool
    """Whether the rate warms up and then falls to zero, or stays as it is."""
    terms: dict[str, float]
    """The weight of each term of the loss; see `losses`."""
    relative: bool
    """Whether each term is divided by its value without a filter, to suit any detector."""
    crop: int
    batch: int
    held_out_batches: int
    paces: dict[str, float] = field(default_factory=dict)
    """Multiplies the rate for the `head`, `blocks` or `tail`."""
    codings: int = 1
    """How many times each source is coded, each at another QP."""
    shrinks: tuple[int, ...] = (1,)
    """Drawn for each batch, as the filter would shrink frames of several sizes."""
    scales: tuple[float, ...] = ()
    """Drawn for each batch: the detector's pixels for each of the filter's. Else as in `detect`."""
    shift: int = 0
    """Up to this many pixels between filter and detector, so no pattern can rely on their grids."""
    video_share: float = 0.25
    unknown_qp_share: float = 0.0
    uncoded_share: float = 0.0
    """Clean frames shown with an unknown QP, which teach the filter to leave them alone."""


PAPER = Recipe(
    name="paper",
    shape=Shape(channels=64, growth=32, fold=1, space="rgb", qp_range=None),
    optimiser="adam",
    learning_rate=1e-5,
    fine_tuning_rate=1e-5,
    decays=False,
    terms={"backbone": 1},
    relative=False,
    crop=128,
    batch=1,
    held_out_batches=12,
)

DEFAULT = Recipe(
    name="default",
    shape=Shape(channels=32, growth=16, fold=4, qp_range=(22, 47), working_size=640),
    optimiser="soap",
    learning_rate=1.5e-3,
    fine_tuning_rate=1e-3,
    decays=True,
    # The gradients of the neck and head are five times as noisy as the backbone's.
    terms={"backbone": 1, "neck": 0.15, "head": 0.1, "pixels": 0.05, "resnet": 1},
    relative=True,
    crop=256,
    batch=4,
    held_out_batches=24,
    # A correction is a few levels, and a step of the usual size in the tail would drown it.
    paces={"head": 0.3, "blocks": 1.5, "tail": 0.1},
    codings=2,
    shrinks=(1, 1, 1, 1, 1, 1, 1, 2, 3, 3),
    scales=(0.5, 0.625, 0.75, 0.875, 1, 1, 1, 1, 1.25),
    shift=8,
    unknown_qp_share=0.2,
    uncoded_share=0.04,
)

RECIPES = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}
