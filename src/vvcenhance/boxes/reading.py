"""Reads detections and labels in whichever format they are."""

import os
import sys
from pathlib import Path

from vvcenhance.boxes import json_formats, text_formats
from vvcenhance.boxes.box_set import BoxSet
from vvcenhance.errors import UsageError, VvcEnhanceError


def read_detections(source: str | os.PathLike[str]) -> BoxSet:
    """A COCO results list, JSON Lines, a folder of YOLO text files, or `-` for standard input."""
    if source == "-":
        if sys.stdin.isatty():
            raise UsageError(
                "Standard input is a terminal. Pipe detections into it, or name a file."
            )
        name, text = "standard input", sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    elif (path := _existing(source)).is_dir():
        return text_formats.read_folder(path, text_formats.box_files(path), scored=True)
    else:
        name, text = str(path), text_formats.read_text(path)
    start = text[:4096].lstrip()[:1]
    if start == "[":
        return json_formats.read_results(text, name)
    if start == "{" and '"annotations"' in text and '"images"' in text:
        raise VvcEnhanceError(
            f"{name} is a label file. Name the detections first, and then the labels."
        )
    if start == "{":
        return json_formats.read_lines(text.split("\n"), name)
    raise VvcEnhanceError(
        f"{name} is {'neither a COCO results list nor JSON Lines' if start else 'empty'}."
    )


def read_labels(source: str | os.PathLike[str]) -> BoxSet:
    """COCO JSON, MOTChallenge's `gt.txt` or its sequence folder, or a YOLO or SFU-HW folder."""
    path = _existing(source)
    if path.is_dir():
        inside = next((p for p in (path / "gt" / "gt.txt", path / "gt.txt") if p.is_file()), None)
        if inside is None:
            return text_formats.read_folder(path, text_formats.box_files(path), scored=False)
        path = inside
    text = text_formats.read_text(path)
    if not text.strip():
        raise VvcEnhanceError(f"{path} is empty.")
    if path.suffix.lower() == ".json" or text[:4096].lstrip().startswith(("{", "[")):
        return json_formats.read_labels(text, str(path))
    return text_formats.read_mot(text, str(path), text_formats.mot_info(path))


def _existing(source: str | os.PathLike[str]) -> Path:
    if not Path(source).exists():
        raise VvcEnhanceError(f"{source} does not exist.")
    return Path(source)
