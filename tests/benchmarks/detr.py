"""DETR, a detector that the bundled model has never been trained against."""

import re

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from vvcenhance.boxes.coco_classes import BY_ID

NAME = "facebook/detr-resnet-50"
LONGEST_SIDE = 800
MEAN, SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
# The published file names its backbone as timm does, and timm needs torchvision.
RENAMES = {
    r"conv_encoder\.": "",
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    r"layer(\d)\.": lambda match: f"encoder.stages.{int(match[1]) - 1}.layers.",
    r"conv(\d)": lambda match: f"layer.{int(match[1]) - 1}.convolution",
    r"bn(\d)": lambda match: f"layer.{int(match[1]) - 1}.normalization",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
    r"out_proj": "o_proj",
    r"\.fc(\d)": r".mlp.fc\1",
}


def renamed(name):
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def load_detr():
    """A function for `SweepSettings.detector`, which gives COCO's 80 indices."""
    weights = load_file(hf_hub_download(NAME, "model.safetensors"))
    model = DetrForObjectDetection(
        DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    )
    model.load_state_dict(
        {renamed(name): value for name, value in weights.items() if "num_batches" not in name}
    )
    model.eval().to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def detect(rgb):
        height, width, _ = rgb.shape
        pixels = torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255
        if (scale := LONGEST_SIDE / max(width, height)) < 1:
            size = round(height * scale), round(width * scale)
            pixels = torch.nn.functional.interpolate(pixels, size, mode="bilinear")
        output = model(pixel_values=(pixels - MEAN) / SPREAD)
        scores, classes = output.logits[0].softmax(1)[:, list(BY_ID)].max(1)
        centre, size = output.pred_boxes[0].split(2, 1)
        boxes = torch.cat([centre - size / 2, centre + size / 2], 1).numpy()
        return boxes * np.tile([width, height], 2), scores.numpy(), classes.numpy()

    return detect
