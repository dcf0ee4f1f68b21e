"""The filter's arithmetic, from planes to planes. Inference and training both call it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from vvcenhance.engine.tiling import run_tiled
from vvcenhance.postfilter import view
from vvcenhance.postfilter.network import Network
from vvcenhance.postfilter.shape import Scale, Shape
from vvcenhance.video.colour import quantise
from vvcenhance.video.frames import FrameFormat

QP_PER_HALVING = 6
_LARGEST_ZOOM = 1.5  # Training shows no more.
_GAIN = 4  # Brings samples, and the small corrections to them, near the scale of the weights.


def filter_planes(
    network: Network,
    planes: Sequence[Tensor],
    format: FrameFormat,
    qps: Sequence[int | None],
    *,
    scale: Scale | None = None,
    memory: int | None = None,
    quantised: bool = False,
) -> list[Tensor]:
    """Filter planes of code values, with one QP for each frame. Unless `quantised`, gives floats.

    Frames are cut up as far as it takes to keep the network within `memory` bytes.
    """
    shape = network.shape
    scale = scale or shape.scale_for(format.width, format.height)
    samples = view.fold(view.to_view(planes, format, shape, scale.shrink), shape.fold)
    hints = samples.new_tensor([_hints(shape, qp, scale)[: shape.hints] for qp in qps])
    hints = hints[..., None, None].expand(-1, -1, *samples.shape[2:])
    inputs = torch.cat([samples.sub_(0.5).mul_(_GAIN), hints], 1)
    if memory is None:
        correction = network(inputs)
    else:
        most_positions = memory // network.bytes_per_position
        correction = run_tiled(network, inputs, network.halo, network.period, most_positions)
    changes = view.from_view(
        view.unfold(correction.float().contiguous() / _GAIN, shape),
        format,
        shape,
        scale.shrink,
        quantised,
    )
    add = Tensor.add if torch.is_grad_enabled() else Tensor.add_
    sums = [add(change, plane) for plane, change in zip(planes, changes, strict=True)]
    return [quantise(plane, format.pixels) for plane in sums] if quantised else sums


def _hints(shape: Shape, qp: int | None, scale: Scale) -> list[float]:
    if shape.qp_range is None:
        return []
    halvings, zoom = math.log2(scale.shrink), math.log2(min(scale.zoom, _LARGEST_ZOOM))
    if qp is None:
        return [0, 1, halvings, 2 * zoom]
    # Shrinking averages coding errors away, much as a finer quantiser would have.
    felt, (low, high) = qp - QP_PER_HALVING * halvings, shape.qp_range
    return [(min(max(felt, low), high) - 42) / 8, 0, halvings, 2 * zoom]
