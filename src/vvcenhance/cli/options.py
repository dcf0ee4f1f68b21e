"""Options that several commands share, each declared once."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from vvcenhance.video.frames import PixelFormat
from vvcenhance.video.source import FrameRange, ReadOptions

_INPUT, _COMPUTE, _ENCODING = "Reading video", "Computing", "Encoding"


def parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([1-9]\d{0,8})[x*]([1-9]\d{0,8})", text.strip().lower())
    if not match:
        raise BadParameter(f"'{text}' is not a size such as 1920x1080.", param_hint="--size")
    return int(match[1]), int(match[2])


def _parse_rate(text: str) -> Fraction:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?)(?:[/:]([1-9]\d{0,8}))?", text.strip())
    if not match or not float(match[1]):
        raise BadParameter(f"'{text}' is not a frame rate such as 25 or 30000/1001.")
    return Fraction(match[1]) / int(match[2] or 1)


def _parse_frames(text: str) -> FrameRange:
    match = re.fullmatch(r"(\d{0,15}):(\d{0,15})", text.strip())
    if not match or (match[2] and int(match[2]) <= int(match[1] or 0)):
        raise BadParameter(f"'{text}' is not a range such as 0:100, which is frames 0 to 99.")
    return FrameRange(int(match[1] or 0), int(match[2]) if match[2] else None)


VideoInput = Annotated[
    str,
    Argument(
        metavar="IN",
        help="Raw YUV, Y4M, a VVC stream, any video file, a picture, a folder of pictures, "
        "or - for Y4M on standard input.",
        show_default=False,
    ),
]
Size = Annotated[
    str | None, Option("--size", metavar="WxH", help="Size of raw YUV.", rich_help_panel=_INPUT)
]
PixFmt = Annotated[
    str | None,
    Option(
        "--pix-fmt",
        metavar="NAME",
        help="Format of raw YUV, such as yuv420p10le.",
        rich_help_panel=_INPUT,
    ),
]
Fps = Annotated[
    Fraction | None,
    Option(
        "--fps",
        parser=_parse_rate,
        metavar="RATE",
        help="Frame rate, where the input has none: 25, 30000/1001.",
        rich_help_panel=_INPUT,
    ),
]
Matrix = Annotated[
    Literal["bt601", "bt709", "bt2020"] | None,
    Option(
        "--matrix",
        help="Override the colour matrix. Untagged video is bt601.",
        rich_help_panel=_INPUT,
    ),
]
Range = Annotated[
    Literal["limited", "full"] | None,
    Option(
        "--range", help="Override the range. Untagged video is limited.", rich_help_panel=_INPUT
    ),
]
Frames = Annotated[
    FrameRange | None,
    Option("--frames", parser=_parse_frames, metavar="A:B", help="Frames A to B-1, from 0."),
]
OnError = Annotated[
    Literal["stop", "skip"],
    Option(
        "--on-error",
        help="skip goes on past damaged frames and lists the gaps.",
        rich_help_panel=_INPUT,
    ),
]
Device = Annotated[
    str,
    Option("--device", metavar="auto|cpu|cuda[:N]", help="Where to run.", rich_help_panel=_COMPUTE),
]
Batch = Annotated[
    int | None,
    Option(
        "--batch",
        min=1,
        metavar="N",
        help="Frames at a time; sized to the device by default.",
        rich_help_panel=_COMPUTE,
    ),
]
Precision = Annotated[
    Literal["auto", "fp32"],
    Option(
        "--precision",
        help="auto is the fastest type that keeps accuracy; fp32 is the reference.",
        rich_help_panel=_COMPUTE,
    ),
]
EncoderName = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="vtm|vvenc|x265|PATH",
        help="By default $VVCENHANCE_ENCODER, else VTM or VVenC on PATH.",
        rich_help_panel=_ENCODING,
    ),
]
Config = Annotated[
    Literal["random-access", "low-delay", "all-intra"],
    Option("--config", help="The coding structure.", rich_help_panel=_ENCODING),
]
Cfg = Annotated[
    Path | None,
    Option(
        "--cfg", metavar="FILE", help="The encoder's configuration file.", rich_help_panel=_ENCODING
    ),
]
Preset = Annotated[
    str | None,
    Option("--preset", metavar="NAME", help="VVenC's or x265's preset.", rich_help_panel=_ENCODING),
]
Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        min=1,
        metavar="N",
        help="Jobs side by side; by default from the cores and free memory.",
    ),
]
FilterQp = Annotated[
    int | None,
    Option("--qp", min=0, max=63, help="The QP that the input was coded at, if you know it."),
]
Model = Annotated[str, Option("--model", metavar="default|PATH", help="The post-filter.")]
Weights = Annotated[
    str,
    Option(
        "--weights",
        metavar="NAME|PATH",
        help="A YOLOv7 or YOLOv5 checkpoint. Released names are downloaded once.",
    ),
]
ImageSize = Annotated[
    int | None,
    Option(
        "--image-size",
        min=32,
        max=8192,
        metavar="N",
        help="The longest side that the detector sees: 640, or 1280 for the stride-64 models.",
    ),
]
NmsIou = Annotated[
    float, Option("--nms-iou", min=0, max=1, help="Overlap above which the weaker box is dropped.")
]
FrameOffset = Annotated[
    int | None,
    Option("--frame-offset", metavar="N", help="The labels' frame 0 is the video's frame N."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print JSON for scripts.")]
Confidence = Annotated[float, Option("--conf", min=0, max=1, help="Least confidence of a box.")]


def _read_options(
    frames: Frames = None,
    size: Size = None,
    pix_fmt: PixFmt = None,
    fps: Fps = None,
    matrix: Matrix = None,
    range_: Range = None,
    on_error: OnError = "stop",
) -> ReadOptions:
    pixels = PixelFormat.parse(pix_fmt) if pix_fmt else None
    return ReadOptions(parse_size(size), pixels, fps, matrix, range_, frames, on_error)


def reads_video(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the options for reading video, and pass them on as the first argument."""
    own = list(signature(command).parameters.values())[1:]
    shared = signature(_read_options).parameters

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(_read_options(**{name: arguments.pop(name) for name in shared}), **arguments)

    wrapper.__signature__ = Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    wrapper.__annotations__ = command.__annotations__ | _read_options.__annotations__
    return wrapper
