"""The baselines: the same networks as a researcher would run them, and in other runtimes."""

import copy
import importlib.util
import io
import os
import warnings

import torch
from benchmarks.measuring import time_call
from torch import nn

from vvcenhance import Engine
from vvcenhance.postfilter.network import new_network
from vvcenhance.training.recipes import PAPER

# Both send telemetry unless told otherwise before they are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def bare(network):
    """Its layers in PyTorch's default layout."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    network.head.register_forward_pre_hook(lambda head, given: given[0].contiguous())
    return network


def network_input(network, width, height):
    shape = network.shape
    step = shape.fold * shape.scale_for(width, height).shrink
    return torch.randn(1, shape.samples + shape.hints, -(-height // step), -(-width // step))


def eager_seconds(network, width, height):
    """fp32 on a CPU and fp16 on CUDA, one frame at a time."""
    device = Engine().device
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    layers, x = bare(network).to(device, dtype), network_input(network, width, height)
    return time_call(lambda: layers(x.to(device, dtype)).cpu())


def paper_seconds():
    """For a 1080p frame. A CPU is timed at a sixteenth of that."""
    if Engine().device.type == "cuda":
        return eager_seconds(new_network(PAPER.shape), 1920, 1080)
    layers, x = bare(new_network(PAPER.shape)), torch.randn(1, 3, 270, 480)
    return 16 * time_call(lambda: layers(x), repeats=1)


def other_runtimes(network, width, height):
    """Seconds for the bare network in each runtime that is installed."""
    if not importlib.util.find_spec("onnx"):
        return {}
    x, graph, seconds = network_input(network, width, height), io.BytesIO(), {}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(bare(network), (x,), graph, input_names=["x"], dynamo=False)
    if importlib.util.find_spec("onnxruntime"):
        import onnxruntime

        session = onnxruntime.InferenceSession(graph.getvalue())
        seconds["ONNX Runtime"] = time_call(lambda: session.run(None, {"x": x.numpy()}), 8)
    if importlib.util.find_spec("openvino"):
        import openvino

        core = openvino.Core()
        precision = "bf16" if Engine("cpu").dtype == torch.bfloat16 else "f32"
        compiled = core.compile_model(
            core.read_model(graph.getvalue()), "CPU", {"INFERENCE_PRECISION_HINT": precision}
        )
        seconds["OpenVINO"] = time_call(lambda: compiled(x.numpy()), 8)
    return seconds


def widened(yolo, factor):
    """A YOLO with random weights and `factor` times the channels."""
    yolo = copy.deepcopy(yolo)
    for conv in (module for module in yolo.modules() if isinstance(module, nn.Conv2d)):
        is_head = any(conv is head for head in yolo.heads)
        conv.in_channels *= 1 if conv.in_channels == 3 else factor
        conv.out_channels *= 1 if is_head else factor
        weight = torch.empty(conv.out_channels, conv.in_channels, *conv.kernel_size)
        conv.weight = nn.Parameter(nn.init.kaiming_normal_(weight))
        conv.bias = nn.Parameter(torch.full([conv.out_channels], -9.0 if is_head else 0.0))
    return yolo


def eager_yolo_seconds(yolo, height, width):
    """The same fused graph in fp32 and PyTorch's default layout, without letterbox or NMS."""

    def forward():
        outputs = {-1: torch.rand(1, 3, height, width)}
        for index, (layer, sources) in enumerate(
            zip(yolo.layers, yolo.layout.sources, strict=True)
        ):
            outputs[index] = layer(
                outputs[sources] if isinstance(sources, int) else [outputs[s] for s in sources]
            )
        tapped = (outputs[tap] for tap in yolo.layout.neck_taps)
        return [head(x).sigmoid() for head, x in zip(yolo.heads, tapped, strict=True)]

    return time_call(forward, 5)
