"""Facts about SFU-HW-Objects-v1, the paper's test set."""

import re

LABEL_FILE = re.compile(r"(.+_(\d{1,5})x(\d{1,5})_.*?)_seq_\d+", re.IGNORECASE)
"""Matches the stem of one frame's labels. The groups are the sequence, its width and its height."""

_CLASS_BY_SIZE = {
    (2560, 1600): "A",
    (1920, 1080): "B",
    (832, 480): "C",
    (416, 240): "D",
    (1280, 720): "E",
}
_MPEG_FRAMES = {
    ("traffic",): range(117, 150),
    ("kimono", "parkscene"): range(207, 240),
    ("racehorses",): range(235, 300),
    ("basketballdrill", "basketballdrive", "basketballpass"): range(403, 500),
    ("blowingbubbles", "cactus", "partyscene"): range(403, 500),
    ("bqmall", "bqsquare", "bqterrace"): range(471, 600),
}
_OTHERS = ("peopleonstreet", "fourpeople", "johnny", "kristenandsara")


def sequence_title(name: str) -> str:
    """`kimono` for both `Kimono1_1920x1080_24` and `Kimono_1920x1080_24_val`."""
    title = name.partition("_")[0].lower()
    return re.sub(r"^(kimono)1$|^(racehorses)[cd]$", r"\1\2", title)


def mpeg_frames(name: str) -> range | None:
    """The frames of a sequence that MPEG's test conditions use."""
    title = sequence_title(name)
    return next((frames for titles, frames in _MPEG_FRAMES.items() if title in titles), None)


def sequence_class(name: str, size: tuple[int, int]) -> str | None:
    known = mpeg_frames(name) or sequence_title(name) in _OTHERS
    return _CLASS_BY_SIZE.get(size) if known else None
