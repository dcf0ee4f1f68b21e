"""Messages and progress, all on standard error."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table
from rich.text import Text

# File and class names are users' text: never markup, and never wrapped in mid-path.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    stderr.print(message)


def error(message: str) -> None:
    stderr.print(Text.assemble(("error: ", "bold red"), message))


def table(header: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> None:
    """On standard output. The first column is text, and the others are figures."""
    grid = Table(
        header[0], *(Column(name, justify="right") for name in header[1:]), box=box.HORIZONTALS
    )
    for rows in sections:
        for row in rows:
            grid.add_row(*("".join(filter(str.isprintable, cell)) for cell in row))
        grid.add_section()
    width = None if sys.stdout.isatty() else 1000  # Nothing is cut short in a file.
    Console(markup=False, highlight=False, emoji=False, width=width).print(grid)


class NoteHandler(logging.Handler):
    """Shows what the library logs, above any progress bar, and each thing once."""

    def __init__(self) -> None:
        super().__init__()
        self._note_once = lru_cache(maxsize=1024)(note)

    def emit(self, record: logging.LogRecord) -> None:
        self._note_once(record.getMessage())


class _RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.speed:.1f} fps" if task.speed else "")


def _bar(*figures: ProgressColumn) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        *figures,
        TimeRemainingColumn(),
        console=stderr,
        speed_estimate_period=600,  # VTM can take minutes over one picture.
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    )


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Count frames on a terminal. Yields `update(done, total=None)`."""
    with _bar(MofNCompleteColumn(), _RateColumn()) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done, total=None: bar.update(task, completed=done, total=total)


@contextmanager
def stages() -> Iterator[Callable[[str, float], None]]:
    """Show a bar for each stage of a long job. Yields `update(stage, part_done)`."""
    with _bar(TaskProgressColumn()) as bar:
        task_for = cache(lambda stage: bar.add_task(stage, total=1))
        yield lambda stage, done: bar.update(task_for(stage), completed=done)
