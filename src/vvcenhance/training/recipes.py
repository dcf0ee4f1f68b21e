"""Every choice that a training run makes."""

from dataclasses import asdict, dataclass, replace
from typing import Literal

from vvcenhance.postfilter.shape import Shape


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
    paces: dict[str, float] | None = None
    """If given, rates are relative to the usual size of a layer's weights, and are multiplied by
    each of these whose key is in the parameter's name."""
    codings: tuple[float, ...] = (1,)
    """Each source is coded once at each of these sizes, each time at another QP."""
    shrinks: tuple[int, ...] = (1,)
    """Drawn for each batch, as the filter would shrink frames of several sizes."""
    scales: tuple[float, ...] = ()
    """Drawn for each batch: the detector's pixels for each of the filter's. Else as in `detect`."""
    surprises: tuple[float, ...] = (1,)
    """Drawn for each batch: how far the true scale is from the one that the filter is told."""
    shifts: tuple[int, ...] = (0,)
    """Drawn for each axis of each batch: how far the letterbox moves the picture."""
    video_share: float = 0.25
    unknown_qp_share: float = 0.0
    uncoded_share: float = 0.0
    """Clean frames shown with an unknown QP, which teach the filter to leave them alone."""
    recoloured_share: float = 0.0
    """Crops in other light and colours, which make the sources harder to learn by heart."""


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
    shape=Shape(
        channels=48, growth=16, fold=4, qp_range=(22, 47), working_size=640, layout="pyramid"
    ),
    optimiser="soap",
    learning_rate=0.05,
    fine_tuning_rate=0.008,
    decays=True,
    terms={"backbone": 1, "neck": 0.5, "head": 2, "pixels": 0.05, "resnet": 2},
    relative=True,
    crop=256,
    batch=4,
    held_out_batches=24,
    # A correction is a few levels, and a step of the usual size in the tail would drown it.
    paces={"tail": 0.04, "up": 0.5, "convs.4": 4, "bias": 2},
    # Small objects lose the most, and at half size a crop holds four times as many.
    codings=(1, 1, 0.5, 0.5),
    shrinks=(1, 1, 1, 1, 1, 1, 1, 2, 3, 3),
    scales=(0.5, 0.5, 0.625, 0.75, 0.875, 1, 1, 1, 1, 1, 1, 1, 1.25, 1.5),
    surprises=(0.8, 1, 1, 1, 1, 1, 1, 1.2),
    shifts=(0, 4, 8, 12),
    video_share=0.3,
    unknown_qp_share=0.45,
    uncoded_share=0.06,
    recoloured_share=0.6,
)

RECIPES = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}


def adjusted(recipe: Recipe, batch: int | None, rate: float | None) -> Recipe:
    """With what the user chose in place of its own values."""
    return replace(
        recipe,
        batch=batch or recipe.batch,
        learning_rate=rate or recipe.learning_rate,
        fine_tuning_rate=rate or recipe.fine_tuning_rate,
    )


def changes_to(recipe: Recipe) -> dict[str, object]:
    """What sets a recipe apart from the built-in one of its name."""
    usual = asdict(RECIPES[recipe.name]) if recipe.name in RECIPES else {}
    return {key: value for key, value in asdict(recipe).items() if usual.get(key) != value}
