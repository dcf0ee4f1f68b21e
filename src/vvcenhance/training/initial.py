"""The network that a run starts from when it is given none."""

import torch
from torch.nn import functional

from vvcenhance.postfilter import view
from vvcenhance.postfilter.network import GRAIN_SIDE, Network, Shape


def new_network(shape: Shape, seed: int) -> Network:
    """It changes nothing yet, since its last convolution is zero."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        network = Network(shape)
        for index in range(shape.grains):
            network.grain[index] = _noise(shape, coarseness=1 + index % 2)
    return network


def _noise(shape: Shape, coarseness: int) -> torch.Tensor:
    """Grey noise: fine, or in blobs of a few pixels. Training shapes it from there."""
    side = GRAIN_SIDE * shape.fold
    luma = functional.interpolate(
        torch.randn(1, 1, side // coarseness, side // coarseness), (side, side), mode="bicubic"
    )
    parts = (
        [luma.expand(1, 3, -1, -1)]
        if shape.space == "rgb"
        else [luma, torch.zeros(1, 2, side // 2, side // 2)]
    )
    return view.fold(parts, shape.fold)[0] / 4
