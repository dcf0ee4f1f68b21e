"""Options in the style that VTM and VVenC share."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from vvcenhance.errors import UsageError
from vvcenhance.fingerprints import file_digest
from vvcenhance.video.frames import Colour, FrameFormat

_IS_OPTION = re.compile(r"--?[A-Za-z]")


def split_options(words: Sequence[str]) -> list[tuple[str, str | None]]:
    """Pair each option with its value, whether it was written `--a=1` or `--a 1`."""
    options: list[tuple[str, str | None]] = []
    for word in words:
        if _IS_OPTION.match(word):
            name, equals, value = word.partition("=")
            options.append((name, value if equals else None))
        elif options and options[-1][1] is None:
            options[-1] = (options[-1][0], word)
        else:
            raise UsageError(f"The encoder argument '{word}' follows no option.")
    return options


def spell_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The user's `-c` files, and their other options.

    Long options are written `--a=1`: given `--a 1`, VTM silently uses another value. Files get
    absolute names, since encoders run in a scratch folder.
    """
    files: list[str] = []
    others: list[str] = []
    for name, value in split_options(words):
        if value and _names_file(value):
            value = str(Path(value).resolve())
        if value is None:
            others.append(name)
        elif name.startswith("--"):
            others.append(f"{name}={value}")
        else:
            (files if name == "-c" else others).extend([name, value])
    return files, others


def named_files(words: Sequence[str]) -> dict[str, object]:
    """Digests of the files that options name, since their content decides the stream too."""
    values = (value for _, value in split_options(words) if value and _names_file(value))
    return {f"file {value}": file_digest(Path(value)) for value in values}


def _names_file(value: str) -> bool:
    return not value.isdigit() and os.path.isfile(value)  # noqa: PTH113 (never raises)


def refuse_options(words: Sequence[str], reserved: Collection[str]) -> None:
    for name, _ in split_options(words):
        if name.lstrip("-").lower() in reserved:
            raise UsageError(
                f"The encoder option {name} cannot be passed on: files, sizes, frame counts and "
                "the QP are set by vvcenhance's own options."
            )


def usability_options(format: FrameFormat) -> dict[str, object]:
    """The colour tags and aspect. Each value counts only if its group is switched on."""
    options: dict[str, object] = {}
    if (colour := format.colour) != Colour():
        options |= {
            "ColourDescriptionPresent": 1,
            "ColourPrimaries": colour.primaries_code,
            "TransferCharacteristics": colour.transfer_code,
            "MatrixCoefficients": colour.matrix_code,
            "VideoFullRange": int(colour.full_range),
        }
    if format.aspect and format.aspect != 1:
        options |= {
            "AspectRatioInfoPresent": 1,
            "AspectRatioIdc": 255,
            "SarWidth": format.aspect.numerator,
            "SarHeight": format.aspect.denominator,
        }
    return {"VuiParametersPresent": 1, **options} if options else {}
