"""Accuracy against bitrate: the paper's figures 3, 4 and 6."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from vvcenhance.evaluation.plan import NO_FILTER
from vvcenhance.evaluation.results import Accuracy, Row

_MAIN_CLASSES = 3

Measure = Callable[[Accuracy], float]


def plot_map(title: str, curves: dict[str, list[Row]], path: Path) -> None:
    panels: dict[str, Measure] = {
        "mAP@0.5": lambda a: a.map,
        "mAP@0.5, all confidences": lambda a: a.map_all,
    }
    _plot(title, curves, panels, path)


def plot_classes(title: str, curves: dict[str, list[Row]], path: Path) -> None:
    """AP and F1 of the classes with most labels."""
    classes = next(iter(curves.values()))[0].accuracy.classes
    main = sorted(classes, key=lambda name: -classes[name]["labels"])[:_MAIN_CLASSES]

    def measure(name: str, figure: str) -> Measure:
        return lambda accuracy: accuracy.classes[name][figure]

    panels = {
        f"{label}, {name}": measure(name, key)
        for name in main
        for key, label in (("ap", "AP@0.5"), ("f1", "F1"))
    }
    _plot(title, curves, panels, path)


def _plot(title: str, curves: dict[str, list[Row]], panels: dict[str, Measure], path: Path) -> None:
    rows = len(panels) // 2
    figure = Figure(figsize=(9, 0.7 + 3 * rows))
    figure.suptitle(title, parse_math=False)
    grid = figure.subplots(rows, 2, squeeze=False)
    height = figure.get_figheight()
    figure.subplots_adjust(0.08, 0.55 / height, 0.98, 1 - 0.45 / height, 0.22, 0.3)
    for axes, (label, measure) in zip(grid.flat, panels.items(), strict=True):
        _draw(axes, curves, measure)
        axes.set_ylabel(f"{label} (%)", parse_math=False)
    if lines := grid[0, 0].lines:
        for text in grid[0, 0].legend(lines, [line.get_gid() for line in lines]).get_texts():
            text.set_parse_math(False)
    figure.savefig(path, dpi=110)


def _draw(axes: Axes, curves: dict[str, list[Row]], measure: Measure) -> None:
    for model, rows in curves.items():
        is_plain = model == NO_FILTER
        coded = [(row.kbps, 100 * measure(row.accuracy)) for row in rows if row.kbps]
        if coded:
            label = "no filter" if is_plain else f"filter: {model}"
            axes.plot(
                *zip(*coded, strict=True), marker="o", color="0.35" if is_plain else None, gid=label
            )
        if rows[0].qp is None:
            axes.axhline(
                100 * measure(rows[0].accuracy), color="0.35", linestyle="--", gid="uncoded"
            )
    axes.set(xlabel="kbit/s", xscale="log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
