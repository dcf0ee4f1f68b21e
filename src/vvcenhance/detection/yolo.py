"""A YOLO as a graph of layers. Its feature taps are data, not branches in its code."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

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
        return [
            head(tapped[tap].float()).permute(0, 2, 3, 1).unflatten(3, (self.anchors.shape[1], -1))
            for head, tap in zip(self.heads, self.layout.neck_taps, strict=True)
        ]

    def forward(self, rgb: Tensor) -> list[Tensor]:
        return self.logits(self.tap(rgb, self.layout.neck_taps))


def as_tuple(sources: Sources) -> tuple[int, ...]:
    return (sources,) if isinstance(sources, int) else sources
