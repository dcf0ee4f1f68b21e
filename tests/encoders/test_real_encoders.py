"""x265 always; and each VTM or VVenC named in VVCENHANCE_TEST_ENCODERS, or else on PATH."""

import json
import os
import shutil
from fractions import Fraction
from pathlib import Path

import av
import pytest
from support.clips import (
    audio_packets,
    format_of,
    raw_bytes,
    read_frames,
    write_phone_clip,
    write_y4m,
)

from vvcenhance.encoders.discovery import find_encoder
from vvcenhance.encoders.vtm import Vtm
from vvcenhance.video.frames import Colour

NAMED = os.environ.get("VVCENHANCE_TEST_ENCODERS", "").split(os.pathsep)
ON_PATH = map(shutil.which, ("EncoderAppStatic", "EncoderApp", "vvencFFapp", "vvencapp"))
BINARIES = [*filter(None, NAMED)] or [*filter(None, ON_PATH)]
BINARIES = BINARIES or [pytest.param(None, marks=pytest.mark.skip(reason="needs VTM or VVenC"))]
everywhere = pytest.mark.parametrize("encoder", ["x265", *BINARIES])


@pytest.fixture
def encode(cli, encoder):
    def call(source, output, *arguments):
        run = cli(
            "encode",
            source,
            output,
            "--qp",
            37,
            "--encoder",
            encoder,
            "--json",
            "--overwrite",
            *arguments,
        )
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)

    return call


@everywhere
@pytest.mark.parametrize("config", ["random-access", "low-delay", "all-intra"])
def test_each_structure(config, encode, encoder):
    format = format_of(65, 49, colour=Colour("bt709", True, 1, 1, 1), aspect=Fraction(4, 3))
    report = encode(
        write_y4m(Path("a.y4m"), format, 5, Fraction(7)),
        "o.bin",
        "--config",
        config,
        "--recon",
        "r.y4m",
    )
    frames = read_frames("o.bin")
    assert (report["frames"], report["codec"]) == (5, "HEVC" if encoder == "x265" else "VVC")
    assert 24 < report["psnr"]["y"] < 40
    assert frames[0].format == format_of(
        66, 50, "yuv420p10le", colour=format.colour, aspect=format.aspect
    )
    assert raw_bytes(frames) == raw_bytes(read_frames("r.y4m"))
    order = [frame.stamps[0].coded_index for frame in frames]
    assert (order == sorted(order)) == (config != "random-access")


@everywhere
@pytest.mark.parametrize("pix_fmt", ["gray", "yuv422p10le", "yuv444p12le"])
def test_other_pixel_formats(pix_fmt, encode):
    assert (
        encode(write_y4m(Path("a.y4m"), format_of(pix_fmt=pix_fmt), 1), "o.bin")["psnr"]["y"] > 26
    )


@everywhere
@pytest.mark.parametrize("name", ["o.mp4", "o.mkv"])
def test_a_container_keeps_times_rotation_and_sound(name, encode):
    source = write_phone_clip(Path("a.mp4"))
    encode(source, name)
    before, after = read_frames(source), read_frames(name)
    assert [f.stamps[0].time for f in after] == [f.stamps[0].time for f in before]
    assert (after[0].format.rotation, audio_packets(name)) == (90, audio_packets(source))
    with av.open(name) as container:
        assert next(container.demux(video=0)).is_keyframe


@everywhere
def test_a_wrong_option_shows_the_encoders_reason(encoder, cli):
    run = cli(
        "encode",
        write_y4m(Path("a.y4m")),
        "o.bin",
        "--qp",
        37,
        "--encoder",
        encoder,
        "--",
        "--Bogus",
        "1",
    )
    assert (run.returncode > 0, "bogus" in run.stderr.lower(), Path("o.bin").exists()) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize("encoder", BINARIES)
def test_segments_give_the_sequential_pictures(encode, encoder, monkeypatch):
    if not isinstance(find_encoder(encoder), Vtm):
        pytest.skip("only VTM is coded in segments")
    source = write_y4m(Path("a.y4m"), format_of(48, 32), 70)
    encode(source, "parallel.266")
    monkeypatch.setattr(Vtm, "_parcat", lambda self: None)
    encode(source, "sequential.266")
    assert raw_bytes(read_frames("parallel.266")) == raw_bytes(read_frames("sequential.266"))
