"""Scores finished points, for each sequence and for each group with its frames pooled."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from vvcenhance.boxes.reading import read_detections
from vvcenhance.evaluation.cache import Cache, read_json
from vvcenhance.evaluation.jobs import DETECTIONS, QUALITY
from vvcenhance.evaluation.plan import NO_FILTER, Point
from vvcenhance.evaluation.quality import Quality
from vvcenhance.evaluation.results import Accuracy, BdRate, Gap, Results, Row, Scope
from vvcenhance.evaluation.settings import LOWEST_CONFIDENCE
from vvcenhance.evaluation.statistics import bd_rate, gap_interval
from vvcenhance.scoring.pairing import Paired

_Key = tuple[Scope, str, int | None, str]


def tally(points: Sequence[Point], confidence: float, cache: Cache) -> list[Row]:
    """A group gets a row only where all its sequences have one, so that its rows compare."""
    members: dict[str, set[str]] = defaultdict(set)
    pools: dict[_Key, list[Point]] = defaultdict(list)
    for point in points:
        sequence = point.sequence
        members[sequence.group].add(sequence.name)
        if point.detect.output.exists():
            pools["sequence", sequence.name, point.qp, point.model].append(point)
            pools["group", sequence.group, point.qp, point.model].append(point)
    scorer = _Scorer(confidence, cache)
    whole = {
        key: pool
        for key, pool in pools.items()
        if key[0] == "sequence" or len(pool) == len(members[key[1]])
    }
    rows = {}
    # Rows of one group and QP need the same detections, and no others do.
    for key in sorted(whole, key=lambda key: _family(whole[key][0])):
        plain = None if key[3] == NO_FILTER else whole.get((*key[:3], NO_FILTER))
        rows[key] = scorer.row(key, whole[key], plain)
    return [rows[key] for key in whole]


def _family(point: Point) -> tuple[str, str]:
    return point.sequence.group, str(point.qp)


class _Scorer:
    def __init__(self, confidence: float, cache: Cache) -> None:
        self._confidence, self._cache = confidence, cache
        self._family: tuple[str, str] | None = None
        self._pairings: dict[tuple[str, str], Paired] = {}

    def row(self, key: _Key, pool: list[Point], plain: list[Point] | None) -> Row:
        lengths = [len(point.sequence) for point in pool]
        kbps = bits_per_pixel = None
        if pool[0].qp is not None:
            bits = 8 * sum(point.detect.footage.path.stat().st_size for point in pool)
            kbps = float(bits / sum(len(p.sequence) / p.sequence.fps for p in pool) / 1000)
            bits_per_pixel = bits / sum(
                len(p.sequence) * math.prod(p.sequence.survey.size) for p in pool
            )
        qualities = [read_json(point.detect.output / QUALITY, Quality) for point in pool]
        psnr, ssim = (
            None if None in values else float(np.average(values, weights=lengths))
            for values in zip(*((quality.psnr, quality.ssim) for quality in qualities), strict=True)
        )
        gap = None if plain is None else self._gap(plain, pool)
        return Row(*key, sum(lengths), kbps, bits_per_pixel, psnr, ssim, self._accuracy(pool), gap)

    def _key(self, *pools: list[Point]) -> object:
        return [
            self._confidence,
            [[(p.detect.output.name, p.sequence.labels_key) for p in pool] for pool in pools],
        ]

    def _accuracy(self, pool: list[Point]) -> Accuracy:
        def compute() -> Accuracy:
            matches = Paired.pool(self._paired(pool)).match()
            at_threshold = matches.score(self._confidence)
            over_all = matches.score(LOWEST_CONFIDENCE)
            classes = {
                name: {
                    "ap": score.ap,
                    "ap_all": over_all.classes[name].ap,
                    **score.counts.as_dict(),
                }
                for name, score in at_threshold.classes.items()
            }
            counts = at_threshold.counts
            return Accuracy(
                at_threshold.map, over_all.map, counts.f1, counts.precision, counts.recall, classes
            )

        return self._cache.remember("accuracy", self._key(pool), Accuracy, compute)

    def _gap(self, plain: list[Point], filtered: list[Point]) -> Gap:
        def compute() -> Gap:
            before, after = self._accuracy(plain), self._accuracy(filtered)
            parts = self._paired(plain)
            lengths = [len(part.frames) for part in parts]
            low, high = gap_interval(
                Paired.pool(parts), Paired.pool(self._paired(filtered)), lengths, self._confidence
            )
            return Gap(after.map - before.map, low, high, after.map_all - before.map_all)

        return self._cache.remember("gap", self._key(plain, filtered), Gap, compute)

    def _paired(self, pool: list[Point]) -> list[Paired]:
        if self._family != _family(pool[0]):
            self._family, self._pairings = _family(pool[0]), {}
        for point in pool:
            if (name := (point.sequence.name, point.model)) not in self._pairings:
                detections = read_detections(point.detect.output / DETECTIONS)
                self._pairings[name] = point.sequence.pair(detections)
        return [self._pairings[point.sequence.name, point.model] for point in pool]


def bd_rates(results: Results) -> Iterator[BdRate]:
    for (scope, name), curves in results.curves().items():
        plain = {row.qp: row for row in curves.get(NO_FILTER, ())}
        for model in (model for model in curves if model != NO_FILTER):
            rows = [row for row in curves[model] if row.qp in plain]
            outcome = bd_rate(
                [row.kbps or 0 for row in rows],
                [plain[row.qp].accuracy.map for row in rows],
                [row.accuracy.map for row in rows],
            )
            yield (
                BdRate(scope, name, model, None, outcome)
                if isinstance(outcome, str)
                else BdRate(scope, name, model, outcome)
            )
