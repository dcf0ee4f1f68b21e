"""Boxes in rows of numbers: YOLO and SFU-HW folders, and MOTChallenge's `gt.txt`."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vvcenhance.boxes import coco_classes, sfu
from vvcenhance.boxes.box_set import Boxes, BoxSet, FrameInfo
from vvcenhance.errors import VvcEnhanceError
from vvcenhance.video.folders import visible_files

CLASS_LIST = "classes.txt"

_SEPARATORS = str.maketrans(",;\"'", "    ")
_PEDESTRIAN, _PEOPLE_TO_IGNORE = 1, (2, 7, 8, 12)


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise VvcEnhanceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _with_decimal_points(line: str) -> str:
    """A comma between digits is a decimal mark where quotes or another separator say so."""
    if "," not in line:
        return line
    if re.search(r"\d\"?;|\d[ \t]+-?\d", line):
        return re.sub(r"(?<=\d),(?=\d)", ".", line)
    return re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", line)


def _rows(text: str, source: str) -> list[list[float]]:
    """Numbers split by spaces, tabs, commas or semicolons, below any title or header."""
    rows: list[list[float]] = []
    for position, line in enumerate(text.splitlines(), 1):
        words = _with_decimal_points(line).translate(_SEPARATORS).split()
        try:
            numbers = list(map(float, words))
        except ValueError:
            may_be_words = not rows or line.lstrip().startswith("#")
            if may_be_words and sum(word.lstrip("-")[:1].isdigit() for word in words) < 4:
                continue
            raise VvcEnhanceError(
                f"Line {position} of {source} is not all numbers: {line[:80]!r}."
            ) from None
        if re.search(r"(^|[,;])\s*[,;]\s*[-\d]", line):
            raise VvcEnhanceError(f"Line {position} of {source} has an empty cell.")
        if numbers and rows and len(numbers) != len(rows[0]):
            raise VvcEnhanceError(
                f"Line {position} of {source} has {len(numbers)} numbers, "
                f"and the first has {len(rows[0])}."
            )
        if numbers:
            rows.append(numbers)
    return rows


def read_mot(text: str, source: str, info: dict[str, int]) -> BoxSet:
    table = np.array(_rows(text, source))
    if table.ndim != 2 or table.shape[1] < 6:
        raise VvcEnhanceError(
            f"{source} is not MOTChallenge's `frame,id,left,top,width,height,...`. "
            "For YOLO or SFU-HW text files, name their folder."
        )
    if table[:, 0].min() < 1 or not table[:, 0].max() < 1e6:
        raise VvcEnhanceError(
            f"{source} has frames outside 1 to a million; MOTChallenge counts from 1."
        )
    size = (info["imwidth"], info["imheight"]) if {"imwidth", "imheight"} <= info.keys() else None
    frames = dict.fromkeys(range(int(table[:, 0].max())), FrameInfo(size))
    ignored = table[:, 6] == 0 if table.shape[1] > 6 else np.zeros(len(table), bool)
    # MOT15 has ten columns, the last three a place in the world. Later years have a class.
    if table.shape[1] in (8, 9) and (table[:, 7] >= 1).all():
        is_person = np.isin(table[:, 7], (_PEDESTRIAN, *_PEOPLE_TO_IGNORE))
        table, ignored = table[is_person], (ignored | (table[:, 7] != _PEDESTRIAN))[is_person]
    xywh = table[:, 2:6] - (1, 1, 0, 0)  # Pixels count from 1 too.
    boxes = Boxes.of(source, table[:, 0] - 1, xywh, 0, ignored=ignored)
    return BoxSet(
        source, boxes, frames, {0: "person"}, counts_from_zero=True, fps=info.get("framerate")
    )


def mot_info(labels: Path) -> dict[str, int]:
    """The numbers in the `seqinfo.ini` above `gt/gt.txt`, where there is one."""
    info = labels.absolute().parent.parent / "seqinfo.ini"
    text = read_text(info).lower() if info.is_file() else ""
    return {
        key: int(value)
        for key, value in re.findall(r"(\w+)\s*=\s*([1-9]\d{0,8})\s*$", text, re.MULTILINE)
    }


def box_files(folder: Path) -> list[Path]:
    texts = (path for path in visible_files(folder) if path.suffix.lower() == ".txt")
    return [path for path in texts if path.name.lower() not in (CLASS_LIST, "readme.txt")]


def read_folder(folder: Path, files: list[Path], *, scored: bool) -> BoxSet:
    """One file a frame, with a line `class cx cy w h` a box. Detections add their confidence."""
    if not files:
        raise VvcEnhanceError(f"{folder} holds no .txt files of boxes.")
    sequences = {
        match[1].lower() for path in files if (match := sfu.LABEL_FILE.fullmatch(path.stem))
    }
    if len(sequences) > 1:
        raise VvcEnhanceError(f"{folder} mixes the labels of {' and '.join(sorted(sequences))}.")
    frames, parts = {}, []
    numbers, are_numbered = _frame_numbers(files)
    for number, path in zip(numbers, files, strict=True):
        named = sfu.LABEL_FILE.fullmatch(path.stem)
        frames[number] = FrameInfo((int(named[2]), int(named[3])) if named else None, path.name)
        table = _box_table(path, scored)
        xywh = np.hstack([table[:, 1:3] - table[:, 3:5] / 2, table[:, 3:5]])
        parts.append(Boxes.of(str(path), number, xywh, table[:, 0], table[:, 5] if scored else 1))
    class_list = next((p for p in folder.iterdir() if p.name.lower() == CLASS_LIST), None)
    names = (
        dict(enumerate(map(str.strip, read_text(class_list).strip().splitlines())))
        if class_list
        else {}
    )
    return BoxSet(
        str(folder),
        Boxes.join(parts),
        frames,
        names or (coco_classes.BY_INDEX if sequences else {}),
        bool(names),
        is_relative=True,
        counts_from_zero=bool(sequences),
        omits_empty_frames=not (sequences or (scored and names)),
        is_numbered=are_numbered,
    )


def _frame_numbers(files: list[Path]) -> tuple[list[int], bool]:
    """The numbers that end the names, if the names are alike but for them. Else only an order."""
    matches = [re.fullmatch(r"(.*?)([0-9]{1,15})", path.stem) for path in files]
    numbers = [int(match[2]) for match in matches if match]
    if len(set(numbers)) == len(files) and len({m[1].lower() for m in matches if m}) == 1:
        return numbers, True
    return list(range(len(files))), False


def _box_table(path: Path, scored: bool) -> NDArray[np.float64]:
    table = np.array(_rows(read_text(path), str(path)) or np.empty((0, 5 + scored)))
    if not scored and table.shape[1] == 6 and (table[:, 1] == np.floor(table[:, 1])).all():
        table = np.delete(table, 1, axis=1)  # SFU-HW-Tracks: the object's id.
    if table.shape[1] != 5 + scored:
        wanted = "class cx cy w h" + " confidence" * scored
        raise VvcEnhanceError(f"{path} has {table.shape[1]} numbers a line, not `{wanted}`.")
    if (table[:, 1:5] > 2).any():
        raise VvcEnhanceError(f"{path} has boxes in pixels. They must be fractions of the picture.")
    return table
