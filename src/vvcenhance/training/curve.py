"""A run's loss curve, as a table and as a picture."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vvcenhance.training.checkpoint import Checkpoint


def write_curve(state: Checkpoint, table: Path, picture: Path) -> None:
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["step", "training_loss", "held_out_loss"])
        for step, loss in enumerate(["", *state.training_losses]):
            writer.writerow([step, loss, state.held_out_losses.get(step, "")])

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "loss"})
    window = max(1, state.step // 10)
    sums = np.cumsum([0, *state.training_losses])
    smooth = (sums[window:] - sums[:-window]) / window
    axes.plot(
        np.arange(len(smooth)) + window,
        smooth,
        alpha=0.5,
        label=f"training, mean of {window} steps",
    )
    axes.plot(*zip(*state.held_out_losses.items(), strict=True), marker="o", label="held out")
    axes.axhline(state.unfiltered_loss, color="grey", linestyle="--", label="held out, no filter")
    axes.legend()
    figure.savefig(picture, dpi=120)
