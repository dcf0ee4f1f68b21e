"""A YOLO as a graph of layers. Its feature taps are data, not branches in its code."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

Sources = int | tuple[int, ...]
"""The layers whose outputs a layer takes; -1 is the picture."""


@dataclass(frozen=True)
class Layout:
    sources: tuple[Sources, ...]
    backbone_taps: tuple[int, ...]
    """The backbone layers that the neck reads: the paper's features."""
    neck_taps: tuple[int, ...]
    """The layers that the head reads, one for each stride."""
    strides: tuple[int, ...]
    class_names: tuple[str, ...]


class Yolo(nn.Module):
    anchors: Tensor
    """(strides, anchors, 2): widths and heights in pixels."""

    def __init__(
        self,
        layers: Sequence[nn.Module],
        heads: Sequence[nn.Conv2d],
        anchors: Tensor,
        layout: Layout,
    ) -> None:
        super().__init__()
        self.layers, self.heads, self.layout = nn.ModuleList(layers), nn.ModuleList(heads), layout
        self.register_buffer("anchors", anchors)
        for head in heads:
            head.needs_fp32 = True  # type: ignore[assignment]  # Half precision would jitter boxes.
        self._last_reader = {
            source: index
            for index, sources in enumerate(layout.sources)
            for source in as_tuple(sources)
        }

    @property
    def stride(self) -> int:
        return max(self.layout.strides)

    @property
    def usual_size(self) -> int:
        return 1280 if self.stride == 64 else 640

    def tap(self, rgb: Tensor, taps: Collection[int]) -> dict[int, Tensor]:
        """The outputs of these layers for (frames, 3, rows, columns) in 0..1. Stops at the last."""
        dtype = next(self.layers.parameters()).dtype
        outputs = {-1: rgb.to(dtype, memory_format=torch.channels_last)}
        for index, sources in enumerate(self.layout.sources[: max(taps) + 1]):
            inputs = outputs[sources] if isinstance(sources, int) else [outputs[s] for s in sources]
            outputs[index] = self.layers[index](inputs)
            for source in set(as_tuple(sources)):
                if self._last_reader[source] == index and source not in taps:
                    del outputs[source]
        return {index: outputs[index] for index in taps}

    def backbone_features(self, rgb: Tensor) -> list[Tensor]:
        return list(self.tap(rgb, self.layout.backbone_taps).values())

    def logits(self, tapped: dict[int, Tensor]) -> list[Tensor]:
        """For each stride, (frames, rows, columns, anchors, box + objectness + classes)."""
        return [self.read(*level) for level in enumerate(self.head_inputs(tapped))]

    def head_inputs(self, tapped: dict[int, Tensor]) -> list[Tensor]:
        """For each stride, (frames, rows, columns, channels)."""
        return [tapped[tap].movedim(1, -1).float() for tap in self.layout.neck_taps]

    def read(self, level: int, features: Tensor, values: slice = slice(None)) -> Tensor:
        """From (..., channels) to (..., anchors, values), with only these values computed."""
        by_anchor = self.anchors.shape[1], -1
        weight, bias = (
            torch.unflatten(part, 0, by_anchor)[:, values].flatten(0, 1)
            for part in self.heads[level].parameters()
        )
        return torch.unflatten(functional.linear(features, weight.flatten(1), bias), -1, by_anchor)

    def forward(self, rgb: Tensor) -> list[Tensor]:
        return self.logits(self.tap(rgb, self.layout.neck_taps))


def as_tuple(sources: Sources) -> tuple[int, ...]:
    return (sources,) if isinstance(sources, int) else sources
