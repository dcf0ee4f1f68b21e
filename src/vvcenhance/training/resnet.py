"""A ResNet's features: a second opinion, so that the filter fits no one detector's quirks."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from vvcenhance.errors import VvcEnhanceError

_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STAGES = 3


class _Block(nn.Module):
    def __init__(self, weights: dict[str, Tensor], name: str, stride: int) -> None:
        super().__init__()
        count = 3 if f"{name}.conv3.weight" in weights else 2
        layers: list[nn.Module] = []
        for index in range(1, count + 1):
            step = stride if index == count - 1 else 1
            layers += [
                _fused(weights, f"{name}.conv{index}", f"{name}.bn{index}", step),
                nn.ReLU(True),
            ]
        self.branch = nn.Sequential(*layers[:-1])
        self.skip: nn.Module = nn.Identity()
        if f"{name}.downsample.0.weight" in weights:
            self.skip = _fused(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.branch(x) + self.skip(x))


class ResNet(nn.Module):
    """Reads a safetensors file with timm's and torchvision's names, ResNet-18 to -152."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            weights = {name: value.float() for name, value in load_file(path).items()}
            self.stem = nn.Sequential(
                _fused(weights, "conv1", "bn1", 2), nn.MaxPool2d(3, 2, 1), nn.ReLU(True)
            )
            self.stages = nn.ModuleList(_stage(weights, number) for number in range(1, _STAGES + 1))
        except (OSError, SafetensorError, KeyError) as error:
            raise VvcEnhanceError(
                f"{path} is not a ResNet in a safetensors file ({error!r})."
            ) from error

    def forward(self, rgb: Tensor) -> list[Tensor]:
        mean, spread = (
            rgb.new_tensor(values)[:, None, None] for values in (_IMAGENET_MEAN, _IMAGENET_SPREAD)
        )
        x = self.stem(((rgb - mean) / spread).contiguous(memory_format=torch.channels_last))
        features = []
        for stage in self.stages:
            features.append(x := stage(x))
        return features[1:]


def _stage(weights: dict[str, Tensor], number: int) -> nn.Sequential:
    blocks = [_Block(weights, f"layer{number}.0", 1 if number == 1 else 2)]
    while f"layer{number}.{len(blocks)}.conv1.weight" in weights:
        blocks.append(_Block(weights, f"layer{number}.{len(blocks)}", 1))
    return nn.Sequential(*blocks)


def _fused(weights: dict[str, Tensor], conv: str, norm: str, stride: int) -> nn.Conv2d:
    weight = weights[f"{conv}.weight"]
    outputs, inputs, size, _ = weight.shape
    mean, variance, gain, shift = (
        weights[f"{norm}.{n}"] for n in ("running_mean", "running_var", "weight", "bias")
    )
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    layer.weight, layer.bias = fuse_conv_bn_weights(weight, None, mean, variance, 1e-5, gain, shift)
    return layer
