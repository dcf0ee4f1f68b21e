"""A tiny detector, pickled under the class names that YOLOv7's checkpoints use.

Its forward pass is unfused, and so checks the loader's fusing.
"""

import sys
from types import ModuleType
from unittest.mock import patch

import torch
from torch import nn


def normalised(inputs, outputs, size, stride=1):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return conv, nn.BatchNorm2d(outputs)


class Conv(nn.Module):
    def __init__(self, inputs, outputs, size, stride):
        super().__init__()
        self.conv, self.bn = normalised(inputs, outputs, size, stride)
        self.act = nn.SiLU()

    def forward(self, x):
        return self.act(self.bn(self.conv(x)))


class RepConv(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.rbr_dense = nn.Sequential(*normalised(channels, channels, 3))
        self.rbr_1x1 = nn.Sequential(*normalised(channels, channels, 1))
        self.rbr_identity, self.act = nn.BatchNorm2d(channels), nn.LeakyReLU(0.1)

    def forward(self, x):
        return self.act(self.rbr_dense(x) + self.rbr_1x1(x) + self.rbr_identity(x))


class Concat(nn.Module):
    def forward(self, parts):
        return torch.cat(parts, 1)


class Implicit(nn.Module):
    def __init__(self, channels, mean):
        super().__init__()
        self.implicit = nn.Parameter(mean + 0.2 * torch.randn(1, channels, 1, 1))


class IDetect(nn.Module):
    def __init__(self, classes, widths, extra_outputs):
        super().__init__()
        self.nc, self.stride = classes, torch.tensor([8.0, 16.0])
        outputs = 2 * (5 + classes + extra_outputs)
        self.m = nn.ModuleList(nn.Conv2d(width, outputs, 1) for width in widths)
        self.ia = nn.ModuleList(Implicit(width, 0) for width in widths)
        self.im = nn.ModuleList(Implicit(outputs, 1) for _ in widths)
        self.register_buffer("anchors", torch.tensor([[[2.0, 3], [4, 2]]] * 2))

    def forward(self, levels):
        parts = zip(levels, self.m, self.ia, self.im, strict=True)
        return [conv(x + add.implicit) * times.implicit for x, conv, add, times in parts]


class IKeypoint(IDetect):
    pass


class Mystery(nn.Identity):
    pass


class Model(nn.Module):
    def __init__(self, names=("person", "car", "traffic light"), head=IDetect, extra_outputs=0):
        super().__init__()
        graph = [
            (-1, Conv(3, 4, 5, 4)),
            (-1, Conv(4, 8, 3, 2)),
            (-1, Conv(8, 8, 3, 2)),
            (-1, RepConv(8)),
            (-1, nn.Upsample(scale_factor=2.0)),
            ([-1, 1], Concat()),
            ([5, 3], head(len(names), (16, 8), extra_outputs)),
        ]
        for sources, layer in graph:
            layer.f = sources
        self.model = nn.Sequential(*(layer for _, layer in graph))
        self.names, self.yaml = list(names), {"backbone": [None] * 3}
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.running_mean.normal_(0, 0.1)
                module.running_var.uniform_(0.05, 0.2)
                module.bias.data.normal_(0, 0.3)
        self.eval()

    def forward(self, x):
        outputs = []
        for layer in self.model:
            x = layer(x if layer.f == -1 else [outputs[source] for source in layer.f])
            outputs.append(x)
        return x


CLASSES = (Conv, RepConv, Concat, Implicit, IDetect, IKeypoint, Mystery, Model)
for kind in CLASSES:
    kind.__module__ = "models.common"


def make_yolo(seed=0, **options):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return Model(**options)


def write_checkpoint(path, model=None, **entries):
    common = ModuleType("models.common")
    vars(common).update({kind.__name__: kind for kind in CLASSES})
    with patch.dict(sys.modules, {"models": ModuleType("models"), "models.common": common}):
        torch.save({"model": model or make_yolo(), **entries}, path)
    return path
