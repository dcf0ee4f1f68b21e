"""Writes a sweep's results, plots and self-contained report."""

import base64
import json
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from vvcenhance.evaluation import tables
from vvcenhance.evaluation.cache import write_json
from vvcenhance.evaluation.comparison import write_comparison
from vvcenhance.evaluation.plan import Point
from vvcenhance.evaluation.plots import plot_classes, plot_map
from vvcenhance.evaluation.results import Results
from vvcenhance.evaluation.statistics import RESAMPLES
from vvcenhance.outputs import staged_file

_TEMPLATE = Path(__file__).with_name("report.html.jinja")


def write_report(
    results: Results, points: Sequence[Point], confidence: float, folder: Path
) -> None:
    write_json(folder / "results.json", results)
    with staged_file(folder / "results.csv", overwrite=True) as staged:
        tables.write_csv(results, staged)
    plots = folder / "plots"
    plots.mkdir(exist_ok=True)
    # Those of an earlier run may be of other sequences.
    for pattern in ("*.map.png", "*.classes.png", "*.frames.jpg"):
        for stale in plots.glob(pattern):
            stale.unlink()
    sections, stems = [], set()
    for (scope, name), curves in results.curves().items():
        stem = scope + "-" + re.sub(r"[^\w-]", "_", name)[:80]
        while stem.casefold() in stems:
            stem += "_"
        stems.add(stem.casefold())
        files = [plots / f"{stem}.map.png", plots / f"{stem}.classes.png"]
        title = f"{name} (frames pooled)" if scope == "group" else name
        plot_map(title, curves, files[0])
        plot_classes(title, curves, files[1])
        own = [point for point in points if scope == "sequence" and point.sequence.name == name]
        if write_comparison(own, confidence, frames := plots / f"{stem}.frames.jpg"):
            files.append(frames)
        details = [[tables.detail_cells(row) for row in rows] for rows in curves.values()]
        sections.append(
            {"title": title, "pictures": list(map(_embedded, files)), "details": details}
        )
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        _TEMPLATE.read_text("utf-8")
    )
    html = page.render(
        results=results,
        tables=tables,
        sections=sections,
        confidence=confidence,
        resamples=RESAMPLES,
        provenance=json.dumps(results.provenance, indent=2, ensure_ascii=False),
    )
    with staged_file(folder / "report.html", overwrite=True) as staged:
        staged.write_text(html, "utf-8")


def _embedded(path: Path) -> str:
    kind = "png" if path.suffix == ".png" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
