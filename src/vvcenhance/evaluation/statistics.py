"""The bootstrap interval of a gap, and BD-rate."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vvcenhance.scoring.metrics import Matches
from vvcenhance.scoring.pairing import Paired

RESAMPLES = 200
_LEAST_BD_POINTS = 3


def gap_interval(
    plain: Paired, filtered: Paired, lengths: Sequence[int], confidence: float
) -> tuple[float, float] | tuple[None, None]:
    """The middle 95% of the gap in mAP, when each sequence's frames are drawn again.

    Neighbouring frames are alike, so runs are drawn, each the square root of its sequence long.
    """
    if max(lengths) < 2:
        return None, None
    without, with_filter = (_confident(paired, confidence) for paired in (plain, filtered))
    chance, gaps = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        weights = np.concatenate([_resampled_runs(length, chance) for length in lengths])
        before = without.score(confidence, weights)
        if before.classes:
            gaps.append(with_filter.score(confidence, weights).map - before.map)
    low, high = np.percentile(gaps, [2.5, 97.5])
    return float(low), float(high)


def _confident(paired: Paired, confidence: float) -> Matches:
    return replace(paired, found=paired.found[paired.found.score >= confidence]).match()


def _resampled_runs(length: int, chance: np.random.Generator) -> np.ndarray:
    """How often each frame is drawn. Runs wrap round, so that the ends count in full."""
    run = round(length**0.5)
    frames = chance.integers(length, size=(-(-length // run), 1)) + np.arange(run)
    return np.bincount(frames.ravel()[:length] % length, minlength=length)


def bd_rate(
    rates: Sequence[float], plain: Sequence[float], filtered: Sequence[float]
) -> float | str:
    """Percent, by PCHIP; or the reason why there is no such number."""
    import bjontegaard

    if len(rates) < _LEAST_BD_POINTS:
        return f"it takes at least {_LEAST_BD_POINTS} QPs"
    order = np.argsort(rates)
    ordered, before, after = (np.asarray(values)[order] for values in (rates, plain, filtered))
    for curve, name in ((before, "without"), (after, "with")):
        if not ((np.diff(curve) > 0) & (np.diff(ordered) > 0)).all():
            return f"mAP {name} the filter does not rise with the bitrate"
    if max(before[0], after[0]) >= min(before[-1], after[-1]):
        return "the curves do not overlap"
    with warnings.catch_warnings(action="ignore"):
        return float(bjontegaard.bd_rate(ordered, before, ordered, after, "pchip", min_overlap=0))
