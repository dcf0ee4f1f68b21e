import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.coco import pycocotools_aps

from vvcenhance.boxes.box_set import Boxes
from vvcenhance.scoring.metrics import Matches

NAMES = {0: "a", 1: "b", 2: "c"}
# Small whole numbers make ties, equal overlaps and exact thresholds common.
PLACES = st.tuples(
    st.integers(0, 2),
    st.tuples(*[st.integers(0, 3)] * 2, *[st.integers(0, 6)] * 2),
    st.integers(0, 2),
)
SCORES = st.sampled_from([0.1, 0.25, 0.5, 0.9]) | st.floats(0, 1)


def boxes(rows, column):
    frames, xywh, classes, values = zip(*((*place, value) for place, value in rows), strict=True)
    return Boxes.of("", frames, xywh, classes, **{column: values})


def assert_equals_pycocotools(found, labels, thresholds):
    ours = Matches(found, labels, NAMES, thresholds).score(confidence=0)
    theirs = {
        NAMES[number]: ap for number, ap in pycocotools_aps(found, labels, thresholds).items()
    }
    assert {name: score.ap for name, score in ours.classes.items()} == pytest.approx(
        theirs, abs=1e-9
    )


@settings(max_examples=200)
@given(
    st.lists(st.tuples(PLACES, SCORES), min_size=1, max_size=50),
    st.lists(st.tuples(PLACES, st.sampled_from([False, False, True])), max_size=30),
    PLACES,
    st.sampled_from([(0.5,), tuple(np.linspace(0.5, 0.95, 10).tolist())]),
)
def test_ap_equals_pycocotools(found, labels, one_real_label, thresholds):
    assert_equals_pycocotools(
        boxes(found, "score"), boxes([*labels, (one_real_label, False)], "ignored"), thresholds
    )


def test_a_crowded_frame_has_no_cap():
    chance = np.random.default_rng(0)
    xywh = np.hstack([chance.uniform(0, 500, (700, 2)), chance.uniform(10, 40, (700, 2))])
    found = Boxes.of("", 0, xywh + chance.uniform(0, 5, xywh.shape), 0, chance.random(700))
    assert_equals_pycocotools(
        found, Boxes.of("", 0, xywh, 0, ignored=chance.random(700) < 0.1), (0.5,)
    )


def test_f1_is_at_the_threshold_and_pools_only_labelled_classes():
    here, there, region = (0, 0, 9, 9), (20, 0, 9, 9), (50, 0, 50, 50)
    labels = Boxes.of("", 0, [here, there, here, region], [0, 0, 1, 0], ignored=[0, 0, 0, 1])
    found = Boxes.of(
        "", 0, [here, here, there, (60, 9, 5, 5), here], [0, 0, 0, 0, 2], [0.9, 0.8, 0.2, 0.9, 0.9]
    )
    result = Matches(found, labels, NAMES).score(0.25)
    assert (list(result.classes), result.classes["a"].counts.f1, result.f1) == (
        ["a", "b"],
        0.5,
        0.4,
    )
    assert result.map == pytest.approx(51 / 101 / 2)


def test_weighting_a_frame_equals_repeating_it():
    xywh, scores = [(0, 0, 9, 9), (30, 0, 9, 9), (0, 0, 9, 9)], [0.9, 0.8, 0.7]
    once = Matches(
        Boxes.of("", [0, 1, 1], xywh, 0, scores), Boxes.of("", [0, 1], xywh[::2], 0), NAMES
    )
    twice = Matches(
        Boxes.of("", [0, 1, 1, 2, 2], xywh + xywh[1:], 0, scores + scores[1:]),
        Boxes.of("", [0, 1, 2], xywh[:1] * 3, 0),
        NAMES,
    )
    assert once.score(0, np.array([1, 2])).as_dict() == twice.score(0).as_dict()
