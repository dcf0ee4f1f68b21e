import threading
import time

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.clips import format_of, make_frames, write_y4m

from vvcenhance import Engine, VvcEnhanceError, open_video
from vvcenhance.engine.tiling import run_tiled

FRAMES = make_frames(format_of(), 11)


def numbers(batch):
    return [stamp.number for stamp in batch.stamps]


def test_results_keep_their_order_and_a_batch_has_one_format():
    def slow_at_first(batch):
        time.sleep(0.05 * (batch.stamps[0].number == 0))
        return [numbers(batch)]

    frames = [*FRAMES[:6], *make_frames(format_of(32, 32), 1)]
    assert list(Engine("cpu", batch=4).run(frames, slow_at_first)) == [[0, 1, 2, 3], [4, 5], [0]]


def test_reading_stays_only_a_little_ahead():
    read = []
    endless = (read.append(frame) or frame for _ in range(1000) for frame in FRAMES)
    results = Engine("cpu").run(endless, numbers)
    next(results)
    time.sleep(0.1)
    results.close()
    assert 1 < len(read) < 10


def test_closing_a_video_stops_its_threads(tmp_path):
    threads, usual = threading.active_count(), torch.get_num_threads()
    with open_video(write_y4m(tmp_path / "a.y4m", count=30)) as video:
        results = Engine("cpu").run(video, numbers)
        next(results)
    assert not any(thread.name == "reader" for thread in threading.enumerate())
    results.close()
    assert (threading.active_count(), torch.get_num_threads()) == (threads, usual)


def test_a_readers_error_arrives_after_the_frames_before_it():
    def failing():
        yield from FRAMES[:2]
        raise VvcEnhanceError("cut off")

    results = Engine("cpu").run(failing(), numbers)
    assert [next(results), next(results)] == [0, 1]
    with pytest.raises(VvcEnhanceError, match="cut off"):
        next(results)


def test_running_out_of_memory_drops_no_frame():
    engine = Engine("cpu", batch=8)
    enough = engine.memory // 4

    def greedy(batch):
        if len(batch.stamps) > 1 or engine.memory > enough:
            raise torch.OutOfMemoryError
        return numbers(batch)

    assert list(engine.run(FRAMES, greedy)) == list(range(11))


def test_memory_that_is_never_enough_is_an_error():
    def hopeless(batch):
        raise torch.OutOfMemoryError

    with pytest.raises(VvcEnhanceError, match="too little free memory"):
        list(Engine("cpu").run(FRAMES, hopeless))


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 2000))
def test_tiles_equal_the_whole(height, width, most_pixels):
    def network(x):
        return torch.nn.functional.avg_pool2d(x, 5, 1, 2)

    x = torch.rand(2, 1, height, width)
    assert torch.allclose(run_tiled(network, x, 2, 1, most_pixels), network(x))
