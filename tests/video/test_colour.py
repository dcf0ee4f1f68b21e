import pytest
import torch
from torch.nn import functional

from vvcenhance.video.colour import average_down, resize


@pytest.mark.parametrize("step", [1, 2, 3, 5, 8, 9])
def test_shortcuts_in_shrinking_change_nothing(step):
    seeded = torch.Generator().manual_seed(0)
    plane = torch.randint(4000, 4096, (2, 4 * step, 6 * step), generator=seeded, dtype=torch.int16)
    exact = plane[:, None].float()
    torch.testing.assert_close(
        resize(plane, (4, 6)), functional.interpolate(exact, (4, 6), mode="bilinear")[:, 0]
    )
    torch.testing.assert_close(
        average_down(plane, step, step), functional.avg_pool2d(exact, step)[:, 0]
    )
