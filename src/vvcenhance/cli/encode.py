"""`vvcenhance encode`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vvcenhance.cli import console, options
from vvcenhance.video.source import ReadOptions


@options.reads_video
def encode(
    reading: ReadOptions,
    source: options.VideoInput,
    output: Annotated[Path, Argument(metavar="OUT", help="A .266 stream, .mp4 or .mkv.")],
    qp: Annotated[int, Option("--qp", min=0, max=63, help="Higher is smaller and worse.")],
    extra: Annotated[
        list[str] | None, Argument(metavar="[-- OPTIONS]", help="Passed on to the encoder.")
    ] = None,
    encoder_name: options.EncoderName = None,
    config: options.Config = "random-access",
    cfg: options.Cfg = None,
    preset: options.Preset = None,
    recon: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the decoded YUV.")
    ] = None,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Compress video with VTM or VVenC (or x265, which is HEVC)."""
    from vvcenhance.encoders.discovery import find_encoder
    from vvcenhance.encoders.encoder import EncodeSettings
    from vvcenhance.encoders.encoding import encode_video
    from vvcenhance.video.reading import open_video

    settings = EncodeSettings(qp, config, cfg, preset, tuple(extra or ()))
    encoder = find_encoder(encoder_name)
    console.note(f"Encoder: {encoder}.")
    with open_video(source, reading) as video, console.progress("Encoding") as progress:
        report = encode_video(
            video, output, encoder, settings,
            recon=recon, jobs=jobs, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if as_json:
        print(json.dumps(asdict(report)))
        return
    rate = f"{report.kbps:.1f} kbit/s" if report.kbps else "kbit/s unknown (pass --fps)"
    psnr = ", ".join(f"{plane.upper()} {value:.2f}" for plane, value in report.psnr.items())
    print(
        f"{report.frames} frames of {report.codec} in {report.bytes} bytes: {rate}, "
        f"{report.bits_per_pixel:.4f} bits per pixel, PSNR {psnr} dB, {report.seconds:.1f} s"
    )
