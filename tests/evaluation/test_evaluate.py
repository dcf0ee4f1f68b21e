import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.clips import format_of, raw_bytes, y4m_bytes

from vvcenhance import Frames, SweepSettings, VvcEnhanceError, evaluate
from vvcenhance.encoders.x265 import X265
from vvcenhance.evaluation import runners
from vvcenhance.evaluation.statistics import bd_rate
from vvcenhance.video.frames import Stamp

QPS = (30, 45)
ODD_NAME = "=1+1 <b>$x^$"


def square_frames(count=4, brightness=220, size=(64, 64)):
    """A bright square that moves to the right."""
    frames = []
    for number in range(count):
        planes = [np.full((1, *shape), 128, np.uint8) for shape in format_of(*size).plane_shapes]
        planes[0][0, 16:32, 8 * (number % 5) : 8 * (number % 5) + 16] = brightness
        frames.append(Frames(format_of(*size), tuple(planes), (Stamp(number),)))
    return frames


def write_sequence(name, brightness=220, width=64):
    for folder in ("videos", "labels"):
        Path(folder).mkdir(exist_ok=True)
    Path(f"videos/{name}.y4m").write_bytes(y4m_bytes(square_frames(brightness=brightness)))
    labels = {
        "images": [{"id": n, "width": width, "height": 64} for n in range(4)],
        "annotations": [
            {"image_id": n, "category_id": 0, "bbox": [8 * n, 16, 16, 16]} for n in range(4)
        ],
        "categories": [{"id": 0, "name": "person"}],
    }
    Path(f"labels/{name}.json").write_text(json.dumps(labels))


class SquareFinder:
    calls = 0

    def __call__(self, rgb):
        self.calls += 1
        rows, columns = np.nonzero(rgb[..., 1] > 190)
        if not len(rows):
            return [], [], []
        return [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], [0.9], [0]


@pytest.fixture
def settings(identity_model, monkeypatch):
    """Runs every job in this process, which is far quicker than starting others."""
    monkeypatch.setattr(runners, "_must_run_here", lambda job: True)
    return SweepSettings(
        SquareFinder(), "squares", models=[identity_model], qps=QPS, encoder="x265"
    )


def streams():
    return {path: path.stat().st_mtime_ns for path in Path("out/cache").glob("stream-*")}


def rows(results, **wanted):
    return [
        row
        for row in results.rows
        if all(getattr(row, key) == value for key, value in wanted.items())
    ]


def test_a_sweep_pools_frames_reports_and_computes_nothing_twice(settings, active_model):
    write_sequence(ODD_NAME)
    write_sequence("dim", brightness=150)
    results = evaluate(["videos"], "labels", "out", settings)
    assert [r.accuracy.map for r in rows(results, qp=None, scope="sequence")] == [1, 0]
    (pooled,) = rows(results, scope="group", qp=45, model="identity")
    assert (pooled.accuracy.map, pooled.gap.map, pooled.gap.low, pooled.frames) == (
        pytest.approx(51 / 101),
        0,
        0,
        8,
    )
    assert 25 < pooled.psnr < rows(results, scope="group", qp=30)[0].psnr
    assert "HEVC" in results.provenance["encoder"]["encoder"]

    page, table = (
        Path("out/report.html").read_text("utf-8"),
        Path("out/results.csv").read_text("utf-8"),
    )
    assert ("<b>" in page, "&lt;b&gt;" in page, page.count('src="data:')) == (False, True, 8)
    assert f"'{ODD_NAME}" in {row["name"] for row in csv.DictReader(table.splitlines())}
    assert len(json.loads(Path("out/results.json").read_text("utf-8"))["rows"]) == 15

    coded, finder = streams(), settings.detector
    finder.calls = 0
    again = evaluate(["videos/dim.y4m"], "labels", "out", settings)
    assert (finder.calls, rows(again, name="dim")) == (0, rows(results, name="dim"))
    evaluate(
        ["videos/dim.y4m"],
        "labels",
        "out",
        replace(settings, models=[*settings.models, active_model]),
    )
    assert (finder.calls, streams()) == (len(QPS) * 4, coded)
    write_sequence("dim", brightness=221)
    assert {
        row.accuracy.map for row in evaluate(["videos/dim.y4m"], "labels", "out", settings).rows
    } == {1}


@pytest.mark.parametrize(
    ("fault", "cause"), [("size", "size"), ("no labels", "no labels named like b")]
)
def test_every_pairing_is_checked_before_the_first_encode(fault, cause, settings):
    write_sequence("a")
    write_sequence("b", width=128)
    if fault == "no labels":
        Path("labels/b.json").unlink()
    with pytest.raises(VvcEnhanceError, match=cause):
        evaluate(["videos"], "labels", "out", settings)
    assert not streams()


def test_one_failed_job_loses_no_other(settings, monkeypatch, cli, tiny_yolo):
    def fail_at_45(self, clip, coding, *rest, encode=X265.encode):
        if coding.qp == 45:
            raise VvcEnhanceError("the disk caught fire")
        encode(self, clip, coding, *rest)

    write_sequence("a")
    monkeypatch.setattr(X265, "encode", fail_at_45)
    run = cli(
        "evaluate",
        "videos/a.y4m",
        "--labels",
        "labels/a.json",
        "--out",
        "out",
        "--qp",
        "30,45",
        "--encoder",
        "x265",
        "--weights",
        tiny_yolo,
        "--image-size",
        64,
    )
    assert (run.returncode, "caught fire" in run.stderr, "uncoded" in run.stdout) == (1, True, True)
    assert "caught fire" in Path("out/report.html").read_text("utf-8")
    assert {row["qp"] for row in json.loads(Path("out/results.json").read_text())["rows"]} == {
        None,
        30,
    }


def test_streams_coded_elsewhere(settings, cli):
    write_sequence("a")
    Path("coded/a").mkdir(parents=True)
    Path("labels/a.json").rename("coded/a/labels.json")
    report = json.loads(
        cli(
            "encode", "videos/a.y4m", "coded/a/qp37.265", "--qp", 37, "--encoder", "x265", "--json"
        ).stdout
    )
    results = evaluate(
        ["coded", "videos"], "coded", "out", replace(settings, qps=None, encoder=None)
    )
    (row,) = rows(results, scope="sequence", qp=37, model="none")
    assert (row.kbps, row.psnr, row.accuracy.map) == pytest.approx(
        (report["kbps"], report["psnr"]["y"], 1)
    )
    assert not streams()


def test_a_folder_like_sfu_hw_with_mpegs_frames(settings):
    labels, size = Path("sfu/ClassD/RaceHorses"), (416, 240)
    labels.mkdir(parents=True)
    Path("sfu/RaceHorses_416x240_30.yuv").write_bytes(raw_bytes(square_frames(300, size=size)))
    for n in range(300):
        box = f"0 {(8 * (n % 5) + 8) / 416} {24 / 240} {16 / 416} {16 / 240}"
        (labels / f"RaceHorses_416x240_30_seq_{n:03}.txt").write_text(box if n >= 235 else "")
    quick = replace(settings, qps=[30], models=[], mpeg_frames=True, preset="ultrafast")
    (row,) = rows(evaluate(["sfu"], "sfu", "out", quick), scope="group", qp=30)
    assert (row.name, row.frames, row.accuracy.map) == ("Class D", 65, 1)


def test_a_padded_stream_still_fits_labels_that_were_cropped(settings):
    write_sequence("a", width=62)
    Path("videos/a.y4m").write_bytes(y4m_bytes(square_frames(size=(63, 64))))
    assert {row.accuracy.map for row in evaluate(["videos"], "labels", "out", settings).rows} == {1}


def test_bd_rate():
    rates, accuracies = np.array([100, 200, 400, 800]), np.array([0.2, 0.3, 0.4, 0.5])
    assert bd_rate(rates, accuracies, accuracies + 0.1) == pytest.approx(-50)
    assert "does not rise" in bd_rate(rates, accuracies, accuracies[[0, 2, 1, 3]])
    assert "do not overlap" in bd_rate(rates, accuracies, accuracies + 0.4)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tiny_yolo, active_model):
    distributed = pytest.importorskip("distributed")
    write_sequence("a")
    settings = SweepSettings(
        tiny_yolo, models=[active_model], qps=QPS, encoder="x265", image_size=64, jobs=1
    )
    local = evaluate(["videos"], "labels", "local", settings)
    options = {
        "host": "127.0.0.1",
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options, worker_dashboard_address=None) as cluster:
        killed = []

        def kill_a_busy_worker(stage, done):
            busy = [
                address
                for address, worker in cluster.scheduler.workers.items()
                if worker.processing
            ]
            if busy and not killed:
                killed.append(
                    next(w.pid for w in cluster.workers.values() if w.worker_address in busy)
                )
                psutil.Process(killed[0]).kill()

        remote = evaluate(
            ["videos"],
            "labels",
            "remote",
            replace(settings, cluster=cluster.scheduler_address),
            progress=kill_a_busy_worker,
        )
    assert (len(killed), remote.failures, remote.rows) == (1, {}, local.rows)
