"""The filter's arithmetic, from planes to planes. Inference and training both call it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from vvcenhance.engine.tiling import run_tiled
from vvcenhance.postfilter import view
from vvcenhance.postfilter.network import GRAIN_SIDE, HALO, MOST_KNOWN_SHRINK, Network, Shape
from vvcenhance.video.frames import FrameFormat

_GAIN = 4  # Brings samples, and the small corrections to them, near the scale of the weights.


def filter_planes(
    network: Network,
    planes: Sequence[Tensor],
    format: FrameFormat,
    qps: Sequence[int | None],
    *,
    shrink: int | None = None,
    memory: int | None = None,
    grain_offset: tuple[int, int] = (0, 0),
) -> list[Tensor]:
    """Filter planes of code values, with one QP for each frame. The result is not yet rounded.

    Frames are cut up as far as it takes to keep the network within `memory` bytes.
    """
    shape = network.shape
    shrink = shrink or shape.shrink_for(format.width, format.height)
    samples = view.fold(view.to_view(planes, format, shape, shrink), shape.fold)
    hints = samples.new_tensor([_hints(shape, qp, shrink) for qp in qps])
    hints = hints[..., None, None].expand(-1, -1, *samples.shape[2:])
    inputs = torch.cat([samples.sub_(0.5).mul_(_GAIN), hints], 1)
    if memory is None:
        outputs = network(inputs).float()
    else:
        outputs = run_tiled(network, inputs, HALO, memory // network.bytes_per_position).float()
    correction = outputs[:, : shape.samples].contiguous()
    if shape.grains:
        correction = correction + _grain(network.grain, outputs[:, shape.samples :], grain_offset)
    changes = view.from_view(view.unfold(correction / _GAIN, shape), format, shape, shrink)
    add = Tensor.add if torch.is_grad_enabled() else Tensor.add_
    return [add(change, plane) for plane, change in zip(planes, changes, strict=True)]


def _hints(shape: Shape, qp: int | None, shrink: int) -> list[float]:
    hints: list[float] = []
    if shape.qp_range:
        low, high = shape.qp_range
        hints += [0, 1] if qp is None else [(min(max(qp, low), high) - 42) / 8, 0]
    if shape.working_size:
        hints.append((min(shrink, MOST_KNOWN_SHRINK) - 1) / 2)
    return hints


def _grain(textures: Tensor, strengths: Tensor, offset: tuple[int, int]) -> Tensor:
    """Lay the textures over the frame like tiles, and add them up by their strengths."""
    frames, _, rows, columns = strengths.shape
    down, across = -(-rows // GRAIN_SIDE), -(-columns // GRAIN_SIDE)
    padding = (0, across * GRAIN_SIDE - columns, 0, down * GRAIN_SIDE - rows)
    tiles = functional.pad(strengths, padding).reshape(
        frames, -1, down, GRAIN_SIDE, across, GRAIN_SIDE
    )
    with torch.autocast(strengths.device.type, enabled=False):
        grain = torch.einsum("ngdyax,gsyx->nsdyax", tiles, textures.roll(offset, (2, 3)))
    return grain.reshape(frames, -1, down * GRAIN_SIDE, across * GRAIN_SIDE)[..., :rows, :columns]
