import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from vvcenhance.training.light import Light
from vvcenhance.training.pairs import PIXELS, Pair, PairInfo, clean_format, write_pair
from vvcenhance.training.recipes import DEFAULT
from vvcenhance.training.sampling import Sampler
from vvcenhance.video.frames import FrameFormat, Frames, Stamp

PLAIN = replace(DEFAULT, batch=200, unknown_qp_share=0, uncoded_share=0, recoloured_share=0)


def flat_pair(name, group, qp):
    """Grey, and 8 levels lighter once coded."""
    clean, coded = (
        Frames(
            format,
            tuple(np.full((1, *shape), level, dtype) for shape in format.plane_shapes),
            (Stamp(0),),
        )
        for format, level, dtype in (
            (clean_format(32, 32), 128, np.uint8),
            (FrameFormat(32, 32, PIXELS), 520, np.uint16),
        )
    )
    write_pair(Path(name), clean, coded, PairInfo(group, group, False, "test", qp, 32, 32))
    return Pair.open(Path(name))


def draw(pairs, **changes):
    return Sampler(pairs, replace(PLAIN, **changes), 32, 640, torch.device("cpu")).draw("seed")


def test_a_photo_is_drawn_no_more_often_for_being_coded_more_often():
    pairs = [flat_pair("a", "once", 30), *(flat_pair(f"b{i}", "often", 40) for i in range(9))]
    assert 80 < draw(pairs).qps.count(30) < 120


def test_the_qp_of_a_recoloured_crop_follows_its_coding_error():
    crops = draw([flat_pair("a", "a", 40)], recoloured_share=1)
    errors = (crops.coded[0] - crops.clean[0]).mean((1, 2)).tolist()
    assert len(set(crops.qps)) > 2
    assert crops.qps == pytest.approx([40 + 6 * math.log2(error / 8) for error in errors], abs=0.01)


def test_other_light_keeps_grey_grey_and_samples_in_range():
    ramp, grey = torch.linspace(0, 1023, 16), torch.full((16,), 512.0)
    for seed in range(20):
        light = Light.draw(random.Random(seed))
        assert all(torch.equal(plane, grey) for plane in light.on([ramp, grey, grey])[1:])
        assert all(0 <= p.min() < p.max() <= 1023 for p in light.on([ramp, ramp, ramp.flip(0)]))
