"""The whole of `evaluate`: check, run what the cache lacks, score, and report."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path

from vvcenhance.capacity import default_jobs, usable_cores
from vvcenhance.engine.device import choose_device
from vvcenhance.errors import UsageError, VvcEnhanceError
from vvcenhance.evaluation.cache import open_sweep
from vvcenhance.evaluation.discovery import find_labels, find_material
from vvcenhance.evaluation.plan import Planner, Point
from vvcenhance.evaluation.report import write_report
from vvcenhance.evaluation.results import Results
from vvcenhance.evaluation.runners import Job, Submit, cluster_runner, local_runner
from vvcenhance.evaluation.sequences import check_sequence
from vvcenhance.evaluation.settings import LOWEST_CONFIDENCE, SweepSettings
from vvcenhance.evaluation.tally import bd_rates, tally
from vvcenhance.progress import StageProgress

_MOST_JOBS_ON_ONE_GPU = 4


def evaluate(
    sources: Sequence[str | os.PathLike[str]],
    labels: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: SweepSettings | None = None,
    *,
    overwrite: bool = False,
    progress: StageProgress = lambda stage, done: None,
) -> Results:
    """Run a sweep in the folder `out`, or resume it. Failed jobs are listed in the results."""
    settings, out = settings or SweepSettings(), Path(out)
    if settings.confidence < LOWEST_CONFIDENCE:
        raise UsageError(f"A sweep keeps detections from confidence {LOWEST_CONFIDENCE} up.")
    # On a cluster, the workers' devices are not this machine's.
    on_cuda = not settings.cluster and choose_device(settings.device).type == "cuda"
    materials = find_material(sources, skipped=out)
    truths = find_labels(materials, Path(labels), skipped=out)
    with open_sweep(out, overwrite=overwrite) as cache:
        planner, sequences = Planner(settings, cache), []
        for material, truth in zip(materials, truths, strict=True):
            sequences.append(check_sequence(material, truth, settings, planner.class_names, cache))
            progress("Checking", len(sequences) / len(materials))
        slots = settings.jobs or min(
            _MOST_JOBS_ON_ONE_GPU if on_cuda else usable_cores(),
            *(default_jobs(math.prod(sequence.survey.size), 800_000_000) for sequence in sequences),
        )
        points = planner.points(sequences, 1 if settings.cluster else slots)
        with (
            cluster_runner(settings.cluster) if settings.cluster else local_runner(slots) as submit
        ):
            failures = _run(points, submit, progress)
        results = Results(
            tally(points, settings.confidence, cache), [], failures, planner.provenance
        )
        results = replace(results, bd_rates=list(bd_rates(results)))
        write_report(results, points, settings.confidence, out)
    return results


def _run(points: Sequence[Point], submit: Submit, progress: StageProgress) -> dict[str, str]:
    """Each detection starts as soon as its stream is there. Returns the failures."""
    encodes = {
        p.encode.output: p.encode for p in points if p.encode and not p.encode.output.exists()
    }
    waiting = {p.detect.output: p.detect for p in points if not p.detect.output.exists()}
    total, done = len(encodes) + len(waiting), 0
    failures: dict[str, str] = {}
    running: dict[Future[None], Job] = {submit(job): job for job in encodes.values()}
    while True:
        for job in [job for job in waiting.values() if job.footage.path not in encodes]:
            running[submit(waiting.pop(job.output))] = job
        if not running:
            return dict(sorted(failures.items()))
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            finished = running.pop(future)
            if error := future.exception():
                failures[finished.title] = (
                    str(error) if isinstance(error, VvcEnhanceError) else repr(error)
                )
            else:
                encodes.pop(finished.output, None)
            done += 1
            progress("Running", done / total)
