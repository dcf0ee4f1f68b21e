"""The residual-in-residual dense block of ESRGAN (Wang et al., arXiv 1809.00219)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCKS = 3
"""Every network here has this many."""
REACH = 3 * 5
"""How many positions away an input of one block can be and still count."""
SLOPE = _RESIDUAL_SCALE = 0.2


def same_size(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class DenseBlock(nn.Module):
    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            same_size(channels + index * growth, growth if index < 4 else channels)
            for index in range(5)
        )

    def forward(self, x: Tensor) -> Tensor:
        *growing, last = self.convs
        seen = x
        for convolution in growing:
            seen = torch.cat([seen, functional.leaky_relu_(convolution(seen), SLOPE)], 1)
        return torch.add(x, last(seen), alpha=_RESIDUAL_SCALE)


class RRDB(nn.Module):
    """A residual-in-residual dense block."""

    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.dense = nn.Sequential(*(DenseBlock(channels, growth) for _ in range(3)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.dense(x), alpha=_RESIDUAL_SCALE)
