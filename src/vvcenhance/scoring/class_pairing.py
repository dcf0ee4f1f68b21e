"""Decides which detected class is which labelled one, or refuses to guess."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from vvcenhance.boxes.box_set import Boxes, BoxSet
from vvcenhance.boxes.coco_classes import BY_ID, BY_INDEX, class_key
from vvcenhance.errors import VvcEnhanceError
from vvcenhance.scoring.matching import overlaps

log = logging.getLogger(__name__)

_CLEAR_EVIDENCE = 5  # Boxes.
_LABELS_CONSULTED = 1000

Votes = Counter[tuple[int, int]]
"""How often a detection of one class lies on a label of another."""


def pair_classes(found: BoxSet, labels: BoxSet) -> tuple[dict[int, int], dict[int, str]]:
    """Each detected class's number among the labels, and the name for each such number.

    Both sets must already share their frame numbers and their units.
    """
    detected = np.unique(found.boxes.category).tolist()
    labelled = np.unique(labels.boxes.category).tolist()
    ours, theirs = _real_names(found), _real_names(labels)
    if ours and theirs:
        pairs = _by_name(ours, theirs)
        _check_names(
            found,
            labels,
            [theirs[n] for n in labelled if n in theirs and n not in pairs.values()],
            len(labelled),
        )
    else:
        votes = _votes(found.boxes, labels.boxes)
        pairs = (
            _best_numbering(found, detected, theirs, votes) if theirs else {n: n for n in detected}
        )
        _refuse_disagreement(found, labels, pairs, votes)
    names = {
        number: (theirs or ours).get(number, str(number)) for number in (*labelled, *pairs.values())
    }
    # A class that is not labelled here may be in another sequence, with which this one is pooled.
    unpaired = (number for number in detected if number not in pairs)
    for fresh, number in enumerate(unpaired, max(names, default=0) + 1):
        pairs[number], names[fresh] = fresh, ours.get(number, f"unlabelled {number}")
    repeats = Counter(names.values())
    return pairs, {n: name if repeats[name] == 1 else f"{name} ({n})" for n, name in names.items()}


def _real_names(boxes: BoxSet) -> dict[int, str]:
    return {} if all(name.isdecimal() for name in boxes.class_names.values()) else boxes.class_names


def _by_name(ours: dict[int, str], theirs: dict[int, str]) -> dict[int, int]:
    numbers = {class_key(name): number for number, name in theirs.items()}
    return {
        number: number if theirs.get(number) == name else numbers[class_key(name)]
        for number, name in ours.items()
        if class_key(name) in numbers
    }


def _check_names(found: BoxSet, labels: BoxSet, unknown: list[str], labelled: int) -> None:
    if not (unknown and found.names_all_classes):
        return
    listed = ", ".join(unknown[:8])
    if len(unknown) == labelled:
        raise VvcEnhanceError(
            f"The detector knows none of the classes in {labels.source} ({listed}). "
            f"It has {', '.join(list(found.class_names.values())[:8])}. Rename the labels' classes."
        )
    log.warning(f"The detector has no class named {listed}, so these score 0.")


def _votes(found: Boxes, labels: Boxes) -> Votes:
    labels = labels[~labels.ignored]
    labels = labels[np.argsort(labels.frame, kind="stable")[:_LABELS_CONSULTED]]
    found = found[np.isin(found.frame, labels.frame)]
    found = found[np.argsort(-found.score, kind="stable")[: 2 * _LABELS_CONSULTED]]
    classless = (
        replace(boxes, category=np.zeros_like(boxes.category)) for boxes in (found, labels)
    )
    rows, label_rows, _ = overlaps(next(classless), next(classless), 0.5)
    return Counter(
        zip(found.category[rows].tolist(), labels.category[label_rows].tolist(), strict=True)
    )


def _agreement(pairs: dict[int, int], votes: Votes) -> int:
    return sum(count for (ours, theirs), count in votes.items() if pairs.get(ours) == theirs)


def _best_numbering(
    found: BoxSet, detected: list[int], theirs: dict[int, str], votes: Votes
) -> dict[int, int]:
    """The labels' own numbering, unless the boxes clearly speak for another usual one."""
    own = {number: number for number in detected}
    others = {"the labels' classes in order, from 0": dict(enumerate(sorted(theirs)))}
    for description, numbering in (("COCO's 91 ids", BY_ID), ("COCO's 80 indices", BY_INDEX)):
        if numbering.keys() >= set(detected):
            others = {description: _by_name(numbering, theirs)} | others
    description, best = max(others.items(), key=lambda item: _agreement(item[1], votes))
    # `detect` writes the 80 indices, so against COCO's own ids that needs little proof.
    has_coco_ids = _by_name(BY_ID, theirs) == {number: number for number in theirs}
    needed = 3 * _agreement(own, votes) + (1 if has_coco_ids else _CLEAR_EVIDENCE)
    if has_coco_ids and not BY_ID.keys() >= set(detected):
        needed = 0
    if _agreement(best, votes) < needed:
        return own
    log.warning(
        f"{found.source} does not name its classes; going by its boxes, they are {description}."
    )
    return best


def _refuse_disagreement(
    found: BoxSet, labels: BoxSet, pairs: dict[int, int], votes: Votes
) -> None:
    """Boxes that fit well, but steadily under another class, mean another numbering."""
    (ours, theirs), count = votes.most_common(1)[0] if votes else ((0, 0), 0)
    steady = count >= max(_CLEAR_EVIDENCE, 0.3 * votes.total())
    if steady and _agreement(pairs, votes) < 0.1 * votes.total():
        raise VvcEnhanceError(
            f"{found.source} and {labels.source} number their classes differently: "
            f"boxes of class {ours} "
            f"lie on labels of class {theirs}. Name the classes on both sides, "
            "with JSON Lines or classes.txt."
        )
