"""Chooses where networks run, and in which number type."""

import re
from typing import Literal

import torch

from vvcenhance.errors import UsageError

Precision = Literal["auto", "fp32"]


def choose_device(name: str) -> torch.device:
    name = name.lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name):
        raise UsageError(f"Unknown device '{name}'. Use auto, cpu, cuda or cuda:N.")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(
            f"There is no {name}: PyTorch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices. Use --device cpu."
        )
    return device


def choose_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    if precision not in ("auto", "fp32"):
        raise UsageError(f"Unknown precision '{precision}'. Use auto or fp32.")
    if precision == "fp32":
        return torch.float32
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if cpu_has_bf16() else torch.float32


def cpu_has_bf16() -> bool:
    """In hardware, and usable by oneDNN. Emulated bf16 is slower than fp32."""
    features = torch.cpu.get_capabilities()
    in_hardware = features.get("avx512_bf16") or features.get("amx_bf16")
    return bool(in_hardware and torch.ops.mkldnn._is_mkldnn_bf16_supported())
