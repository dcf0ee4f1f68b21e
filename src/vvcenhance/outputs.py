"""Outputs that appear under their name only when they are complete."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from vvcenhance.errors import UsageError, VvcEnhanceError

STAGING_PREFIX = ".vvcenhance-"


def check_output(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that is one of the inputs, or that would replace something unasked."""
    if not path.exists():
        return
    if _is_behind(sys.stdin, path):
        raise UsageError(f"{path} is this command's standard input. Choose another output.")
    for source in inputs:
        if source.exists() and (
            path.samefile(source) or path.resolve() in source.resolve().parents
        ):
            raise UsageError(f"{path} is, or holds, the input {source}. Choose another output.")
    holds_data = path.is_file() or (path.is_dir() and any(path.iterdir()))
    if holds_data and not overwrite:
        raise UsageError(f"{path} exists. Pass --overwrite to replace it.")


def standard_output(inputs: Iterable[Path] = ()) -> BinaryIO:
    """Refuses what the shell has redirected onto an input."""
    for source in inputs:
        if _is_behind(sys.stdout, source):
            raise UsageError(f"Standard output goes to the input {source}. Choose another output.")
    return sys.stdout.buffer


def _is_behind(stream: TextIO | None, path: Path) -> bool:
    with suppress(OSError, ValueError):  # In a notebook, the streams are not files.
        return bool(
            stream and path.is_file() and os.path.samestat(os.fstat(stream.fileno()), path.stat())
        )
    return False


def check_writable(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Find out before a long job, not after it, that its output cannot be written."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give a file name.")
    check_output(path, overwrite=overwrite, inputs=inputs)
    if not _is_special(path):
        with _staging_area(path):
            pass


def names_folder(target: str | os.PathLike[str]) -> bool:
    """An existing folder, a name that ends in a slash, or a new name without a suffix."""
    path = Path(target)
    is_marked = os.fspath(target).endswith(("/", os.sep))
    return is_marked or path.is_dir() or not (path.suffix or _is_special(path))


def _is_special(path: Path) -> bool:
    """A device or a named pipe must be written to, never replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def staged_file(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path, with the same name, that becomes `path` if the block succeeds."""
    check_writable(path, overwrite=overwrite, inputs=inputs)
    if _is_special(path):
        yield path
        return
    with _staging_area(path) as area:
        yield area / path.name
        check_output(path, overwrite=overwrite)
        (area / path.name).replace(path.resolve())


@contextmanager
def staged_folder(
    path: Path, suffixes: Collection[str], *, overwrite: bool, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path` if the block succeeds.

    An existing folder is replaced only if it holds nothing but files with these `suffixes`.
    """

    def check() -> None:
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file, and this output is a folder. Choose another name.")
        for entry in path.iterdir() if path.exists() else ():
            if entry.is_dir() or entry.suffix.lower() not in suffixes:
                raise UsageError(f"{path} holds other files ({entry.name}). Choose a new folder.")

    check_output(path, overwrite=overwrite, inputs=inputs)
    check()
    with _staging_area(path) as area:
        (area / "new").mkdir()
        yield area / "new"
        check_output(path, overwrite=overwrite)
        check()
        target = path.resolve()
        if target.exists():
            target.replace(area / "old")
        (area / "new").replace(target)


@contextmanager
def _staging_area(path: Path) -> Iterator[Path]:
    """A hidden folder beside `path`, so that the final rename stays on one file system."""
    try:
        area = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=path.resolve().parent))
    except OSError as error:
        raise VvcEnhanceError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield area
    except OSError as error:
        ours = error.filename is None or str(error.filename).startswith(str(area))
        if isinstance(error, BrokenPipeError) or not ours:
            raise
        raise VvcEnhanceError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(area, ignore_errors=True)
