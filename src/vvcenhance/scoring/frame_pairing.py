"""Decides which labelled frame belongs to which detected one, or refuses to guess."""

import itertools
import logging
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from vvcenhance.boxes.box_set import BoxSet
from vvcenhance.errors import VvcEnhanceError
from vvcenhance.video.source import FrameRange

log = logging.getLogger(__name__)

Pairs = dict[int, int | None]
"""A frame's number among the detections, to its number among the labels.

That is None for a frame which a YOLO folder leaves out because it shows no objects.
"""


def describe_frames(numbers: Iterable[int]) -> str:
    """Such as `0-32, 40`."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    texts = [f"{first}-{last}" if last > first else str(first) for first, last in runs]
    return ", ".join(texts if len(texts) <= 6 else [*texts[:4], "...", texts[-1]]) or "none"


def pair_frames(
    found: BoxSet, labels: BoxSet, wanted: FrameRange | None, offset: int | None
) -> Pairs:
    """The frames to score. An `offset` is added to the labels' numbers; names are then unused."""
    pairs = _by_name(found, labels) if offset is None else {}
    if not pairs:
        offset = _unstated_offset(found, labels) if offset is None else offset
        pairs = _by_number(found, labels, offset)
    if labels.omits_empty_frames:
        pairs |= _frames_without_a_file(pairs, found, labels)
    if found.frames is None or found.omits_empty_frames:
        assumed = (
            f"the labelled frames in {wanted}"
            if wanted
            else "every labelled frame (if not, pass --frames)"
        )
        log.warning(f"{found.source} does not say which frames it covers; assuming {assumed}.")
    else:
        pairs = {number: label for number, label in pairs.items() if number in found.frames}
    if wanted:
        pairs = {number: label for number, label in pairs.items() if number in wanted}
    if not pairs:
        raise VvcEnhanceError(f"None of the frames {wanted} has both detections and labels.")
    if not wanted and (left_out := len(labels.numbers - set(pairs.values()))):
        log.warning(
            f"{found.source} lacks {left_out} of the {len(labels.numbers)} labelled frames; "
            "they are left out."
        )
    return pairs


def _names(boxes: BoxSet) -> dict[int, str]:
    """Without folders or suffixes, since `enhance` turns `a.jpg` into `a.png`."""
    return {
        number: PurePosixPath(info.name.replace("\\", "/")).stem.casefold()
        for number, info in (boxes.frames or {}).items()
        if info.name
    }


def _by_name(found: BoxSet, labels: BoxSet) -> Pairs:
    ours, theirs = _names(found), _names(labels)
    labelled = {name: number for number, name in theirs.items()}
    pairs: Pairs = {number: labelled[name] for number, name in ours.items() if name in labelled}
    if not pairs:
        return {}
    if len(labelled) < len(theirs) or len(set(pairs.values())) < len(pairs):
        raise VvcEnhanceError(
            "Several pictures share a name. To pair by number, pass --frame-offset."
        )
    firsts = {_first_in_sequence(names) for names in (ours, theirs)}
    if firsts == {0, 1} and not found.omits_empty_frames:
        raise VvcEnhanceError(
            f"The names in {found.source} start at {ours[min(ours)]}, and in {labels.source} at "
            f"{theirs[min(theirs)]}. To pair the first of each, "
            f"pass --frame-offset {min(ours) - min(theirs)}."
        )
    if found.omits_empty_frames:  # The other labelled pictures had no detections.
        undetected = sorted(labels.numbers - set(pairs.values()))
        same_numbers = (
            all(number == label for number, label in pairs.items())
            and not set(undetected) & ours.keys()
        )
        pairs |= zip(
            undetected if same_numbers else itertools.count(max(ours) + 1), undetected, strict=False
        )
    return pairs


def _first_in_sequence(names: dict[int, str]) -> int | None:
    """The number in the first name, if the names count up just as the frames do."""
    endings = {number: re.search(r"[0-9]{1,15}$", name) for number, name in names.items()}
    leads = {int(ending[0]) - number if ending else None for number, ending in endings.items()}
    lead = leads.pop() if len(leads) == 1 else None
    return None if lead is None else min(names) + lead


def _unstated_offset(found: BoxSet, labels: BoxSet) -> int:
    """Zero, unless the files say otherwise or leave a doubt."""
    detected, labelled, names = found.numbers, labels.numbers, (_names(found), _names(labels))
    unrelated = all(names) and any(_first_in_sequence(side) is None for side in names)
    if unrelated or not (found.is_numbered and labels.is_numbered):
        raise VvcEnhanceError(
            f"{found.source} and {labels.source} have no picture names in common. "
            "To pair them in order, pass --frame-offset 0."
        )
    if excerpt := labels.excerpt:
        is_whole = max(detected, default=0) >= len(excerpt)
        log.warning(
            f"{labels.source} covers frames {describe_frames(excerpt)} of its sequence; taking the "
            f"detections to be of {'the whole sequence' if is_whole else 'that excerpt'}. If not, "
            "pass --frame-offset."
        )
        return excerpt.start if is_whole else 0
    if not labels.counts_from_zero and min(labelled, default=0) == 1 and 0 in detected:
        raise VvcEnhanceError(
            f"{labels.source} starts at frame 1, and the detections at 0. Pass --frame-offset -1 "
            "if the labels count from 1, or --frame-offset 0 if frame 0 merely has none."
        )
    ends_one_late = detected and labelled and max(detected) == max(labelled) + 1
    if not found.counts_from_zero and ends_one_late and 0 in labelled - detected:
        raise VvcEnhanceError(
            f"{found.source} has frames {describe_frames(detected)}, and seems to count from 1. "
            "Pass --frame-offset 1 if it does, or --frame-offset 0 if not."
        )
    if 2 * len(detected & labelled) < min(len(detected), len(labelled)) and found.frames is None:
        raise _no_common_frames(found, labels, 0)
    return 0


def _by_number(found: BoxSet, labels: BoxSet, offset: int) -> Pairs:
    pairs: Pairs = {
        number + offset: number for number in labels.numbers if 0 <= number + offset < 2**53
    }
    if not pairs or (found.numbers and found.numbers.isdisjoint(pairs)):
        raise _no_common_frames(found, labels, offset)
    return pairs


def _no_common_frames(found: BoxSet, labels: BoxSet, offset: int) -> VvcEnhanceError:
    return VvcEnhanceError(
        f"{found.source} has frames {describe_frames(found.numbers)}, and {labels.source} has "
        f"{describe_frames(number + offset for number in labels.numbers)}. "
        "Pass --frame-offset N to say that the labels' frame 0 is the detections' frame N."
    )


def _frames_without_a_file(pairs: Pairs, found: BoxSet, labels: BoxSet) -> Pairs:
    """YOLO folders leave out empty frames; but if most are left out, few were labelled."""
    span = range(min(pairs), max(pairs) + 1) if labels.is_numbered else found.numbers
    empty = [number for number in found.numbers if number in span and number not in pairs]
    if len(empty) >= len(pairs) - 1 and len(empty) > 1:
        log.warning(f"Most frames have no file in {labels.source}, so they count as not labelled.")
        return {}
    if empty:
        log.warning(
            f"Frames {describe_frames(empty)} have no file in {labels.source}, "
            "so they count as empty."
        )
    return dict.fromkeys(empty)
