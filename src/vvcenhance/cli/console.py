"""Messages and progress, all on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

# File and class names are users' text: never markup, and never wrapped in mid-path.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
stdout = Console(markup=False, highlight=False, emoji=False)


def note(message: str) -> None:
    stderr.print(message)


def error(message: str) -> None:
    stderr.print(Text.assemble(("error: ", "bold red"), message))


class NoteHandler(logging.Handler):
    """Shows what the library logs, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


class _RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.speed:.1f} {task.fields['unit']}/s" if task.speed else "")


@contextmanager
def progress(
    label: str, total: int | None = None, unit: str = "frames"
) -> Iterator[Callable[..., None]]:
    """Show a bar on a terminal. Yields `update(done, total=None)`."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        _RateColumn(),
        TimeRemainingColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    )
    task = bar.add_task(label, total=total, unit=unit)

    def update(done: float, total: float | None = None) -> None:
        bar.update(task, completed=done, total=total)

    with bar:
        yield update
