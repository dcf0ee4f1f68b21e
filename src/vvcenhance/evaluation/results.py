"""What a sweep found. `results.json` is a `Results`."""

from dataclasses import dataclass
from typing import Any, Literal

Scope = Literal["sequence", "group"]


@dataclass(frozen=True)
class Accuracy:
    """All from 0 to 1, at IoU 0.5."""

    map: float
    map_all: float
    """Over all confidences."""
    f1: float
    precision: float
    recall: float
    classes: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Gap:
    """mAP with a filter less mAP without, and its 95% bootstrap interval."""

    map: float
    low: float | None
    high: float | None
    map_all: float


@dataclass(frozen=True)
class Row:
    scope: Scope
    name: str
    qp: int | None
    """None for the uncoded source."""
    model: str
    """`none` without a filter."""
    frames: int
    kbps: float | None
    bits_per_pixel: float | None
    psnr: float | None
    ssim: float | None
    accuracy: Accuracy
    gap: Gap | None


@dataclass(frozen=True)
class BdRate:
    scope: Scope
    name: str
    model: str
    percent: float | None
    """The change in bitrate at equal mAP. Below zero is a saving."""
    reason: str | None = None
    """Why there is no number."""


@dataclass(frozen=True)
class Results:
    rows: list[Row]
    bd_rates: list[BdRate]
    failures: dict[str, str]
    """Each failed job's title, and its cause."""
    provenance: dict[str, Any]
    version: int = 1

    def curves(self) -> dict[tuple[Scope, str], dict[str, list[Row]]]:
        """For each sequence and group, each model's rows: the uncoded one, and then by QP."""
        curves: dict[tuple[Scope, str], dict[str, list[Row]]] = {}
        for row in sorted(
            self.rows, key=lambda row: (row.scope, row.name, row.qp is not None, row.qp)
        ):
            curves.setdefault((row.scope, row.name), {}).setdefault(row.model, []).append(row)
        return curves
