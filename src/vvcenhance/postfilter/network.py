"""The network: a convolution, an activation, three RRDBs, an activation and a convolution."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCKS = 3
HALO = 2 + BLOCKS * 3 * 5
"""How many folded pixels away an input can be and still count: one for each convolution."""

_SLOPE = _RESIDUAL_SCALE = 0.2


@dataclass(frozen=True)
class Shape:
    channels: int = 32
    growth: int = 16
    fold: int = 4
    """Each square of this many pixels a side becomes one position, with its samples as channels."""
    space: Literal["yuv", "rgb"] = "yuv"
    """What the network sees: limited-range 4:2:0, or RGB."""
    qp_range: tuple[int, int] | None = (32, 49)
    """The QPs it was trained on. None for a network that is not told the QP."""
    working_size: int | None = None
    """Frames are shrunk by the largest whole factor that leaves their longest side this long."""

    def __post_init__(self) -> None:
        within_limits = (
            1 <= self.channels <= 512
            and 1 <= self.growth <= 512
            and self.fold in ((1, 2, 4, 8) if self.space == "rgb" else (2, 4, 8))
            and (self.working_size is None or self.working_size >= 64)
            and (self.qp_range is None or self.qp_range[0] <= self.qp_range[1])
        )
        if not within_limits:
            raise ValueError(f"no network has {self}")

    @property
    def samples(self) -> int:
        """Samples of the picture at one folded position."""
        return self.fold**2 * 3 // (1 if self.space == "rgb" else 2)

    @property
    def hints(self) -> int:
        """Constant input channels: the QP, and whether it is unknown."""
        return 2 if self.qp_range else 0

    def shrink_for(self, width: int, height: int) -> int:
        return max(1, max(width, height) // self.working_size) if self.working_size else 1


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class DenseBlock(nn.Module):
    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            _convolution(channels + index * growth, growth if index < 4 else channels)
            for index in range(5)
        )

    def forward(self, x: Tensor) -> Tensor:
        *growing, last = self.convs
        seen = x
        for convolution in growing:
            seen = torch.cat([seen, functional.leaky_relu_(convolution(seen), _SLOPE)], 1)
        return torch.add(x, last(seen), alpha=_RESIDUAL_SCALE)


class RRDB(nn.Module):
    """A residual-in-residual dense block."""

    def __init__(self, channels: int, growth: int) -> None:
        super().__init__()
        self.dense = nn.Sequential(*(DenseBlock(channels, growth) for _ in range(3)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.dense(x), alpha=_RESIDUAL_SCALE)


class Network(nn.Module):
    """Takes folded samples and hints; gives a folded correction.

    A new network's last convolution is zero, so it starts by changing nothing.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.head = _convolution(shape.samples + shape.hints, shape.channels)
        self.blocks = nn.Sequential(*(RRDB(shape.channels, shape.growth) for _ in range(BLOCKS)))
        self.tail = _convolution(shape.channels, shape.samples)
        for parameter in self.tail.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.head.weight.dtype, memory_format=torch.channels_last)
        x = self.blocks(functional.leaky_relu_(self.head(x), _SLOPE))
        result: Tensor = self.tail(functional.leaky_relu(x, _SLOPE))
        return result

    @property
    def bytes_per_position(self) -> int:
        """The most memory that inference takes, with room for the allocator's waste."""
        shape = self.shape
        widest = shape.channels + 4 * shape.growth
        live_channels = 3 * widest + 4 * shape.channels + 2 * shape.samples
        return live_channels * self.head.weight.element_size()
