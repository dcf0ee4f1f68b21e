"""A sweep's tables: for people, in the terminal and the report, and as CSV."""

import csv
from pathlib import Path

from vvcenhance.evaluation.plan import NO_FILTER
from vvcenhance.evaluation.results import Results, Row, Scope

GAP_HEADER = ("", "QP", "kbit/s", "plain", "filtered", "gap", "95% interval", "gap, all conf.")
DETAIL_HEADER = ("filter", "QP", "kbit/s", "mAP", "mAP, all conf.", "F1", "PSNR", "SSIM")


def _figure(value: float | None, pattern: str, scale: float = 1) -> str:
    return "" if value is None else format(value * scale, pattern)


def _qp(row: Row) -> str:
    return "uncoded" if row.qp is None else str(row.qp)


def gap_sections(results: Results, scope: Scope) -> list[list[list[str]]]:
    """The paper's table II, in points of mAP: a section for each name and model."""
    sections = []
    for (kind, name), curves in results.curves().items():
        models = [model for model in curves if model != NO_FILTER]
        for model in models or [NO_FILTER] if kind == scope else ():
            filtered = {row.qp: row for row in curves[model] if row.gap}
            section = [_gap_cells(row, filtered.get(row.qp)) for row in curves.get(NO_FILTER, ())]
            if section:
                section[0][0] = f"{name}, {model}" if len(models) > 1 else name
                sections.append(section)
    return sections


def _gap_cells(plain: Row, filtered: Row | None) -> list[str]:
    cells = ["", _qp(plain), _figure(plain.kbps, ".1f"), _figure(plain.accuracy.map, ".1f", 100)]
    if filtered is None or (gap := filtered.gap) is None:
        return cells + [""] * 4
    change, low, high, over_all = (
        _figure(v, "+z.1f", 100) for v in (gap.map, gap.low, gap.high, gap.map_all)
    )
    return [
        *cells,
        _figure(filtered.accuracy.map, ".1f", 100),
        change,
        low and f"{low} to {high}",
        over_all,
    ]


def detail_cells(row: Row) -> list[str]:
    scores = (row.accuracy.map, row.accuracy.map_all, row.accuracy.f1)
    points = [_figure(score, ".1f", 100) for score in scores]
    return [
        row.model,
        _qp(row),
        _figure(row.kbps, ".1f"),
        *points,
        _figure(row.psnr, ".2f"),
        _figure(row.ssim, ".4f"),
    ]


def bd_rate_lines(results: Results, scope: Scope) -> list[str]:
    return [
        f"{rate.name}, {rate.model}: "
        + (f"none, since {rate.reason}" if rate.percent is None else f"{rate.percent:+.1f}%")
        for rate in results.bd_rates
        if rate.scope == scope
    ]


def write_csv(results: Results, path: Path) -> None:
    plain = ("scope", "name", "qp", "model", "frames", "kbps", "bits_per_pixel", "psnr", "ssim")
    scores = ("map", "map_all", "f1", "precision", "recall")
    gaps = {"gap": "map", "gap_low": "low", "gap_high": "high", "gap_all": "map_all"}
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*plain, *scores, *gaps])
        for row in results.rows:
            writer.writerow(
                [
                    *(_as_text(getattr(row, name)) for name in plain),
                    *(getattr(row.accuracy, name) for name in scores),
                    *(row.gap and getattr(row.gap, name) for name in gaps.values()),
                ]
            )


def _as_text(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{value}" if is_formula else value
