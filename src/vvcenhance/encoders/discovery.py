"""Finds the user's encoder, and tells its kind and version from what it prints."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from vvcenhance.encoders.encoder import Encoder
from vvcenhance.encoders.vtm import Vtm
from vvcenhance.encoders.vvenc import Vvenc
from vvcenhance.errors import UsageError, VvcEnhanceError

_PROGRAMS = {"vtm": ("EncoderAppStatic", "EncoderApp"), "vvenc": ("vvencFFapp", "vvencapp")}
_WHERE_TO_GET = (
    "Build VTM (https://vcgit.hhi.fraunhofer.de/jvet/VVCSoftware_VTM) or VVenC "
    "(https://github.com/fraunhoferhhi/vvenc) and pass --encoder PATH; --encoder x265 codes HEVC."
)


def find_encoder(choice: str | os.PathLike[str] | None = None) -> Encoder:
    """Take `vtm`, `vvenc`, `x265` or a path; else `VVCENHANCE_ENCODER`; else search PATH."""
    preferred = os.environ.get("VVCENHANCE_ENCODER", "")
    name = os.fspath(choice or preferred)
    kind = name.lower()
    if kind == "x265":
        from vvcenhance.encoders.x265 import X265

        return X265()
    if name and kind not in _PROGRAMS:
        return _identify(name)
    if choice and shutil.which(preferred) and (found := _identify(preferred)).name.lower() == kind:
        return found
    for program in _PROGRAMS.get(kind) or (*_PROGRAMS["vtm"], *_PROGRAMS["vvenc"]):
        if shutil.which(program):
            return _identify(program)
    raise VvcEnhanceError(f"No {name or 'VVC'} encoder is on PATH.\n{_WHERE_TO_GET}")


def _identify(program: str) -> Encoder:
    found = shutil.which(program) or shutil.which(Path(program).absolute())
    if found is None:
        raise UsageError(f"The encoder {program} does not exist, or is not a program.")
    binary = Path(found).absolute()
    try:
        run = subprocess.run([binary], stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except subprocess.TimeoutExpired as error:
        raise VvcEnhanceError(f"{binary} did not print its version within 20 s.") from error
    banner = (run.stdout + run.stderr).decode(errors="replace")
    if match := re.search(r"VTM Encoder Version (\d+\.\d+\S*)", banner):
        return Vtm(binary, match[1])
    if match := re.search(r"(vvencFFapp|vvencapp)\b.*?[Vv]ersion (\d\S*)", banner):
        return Vvenc(binary, match[2], full_featured=match[1] == "vvencFFapp")
    first_line = banner.strip().partition("\n")[0][:200]
    raise UsageError(f"{binary} is neither VTM's encoder nor VVenC. It printed: {first_line!r}")
