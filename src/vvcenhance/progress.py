"""How long jobs tell their callers how far they are."""

from collections.abc import Callable

CountProgress = Callable[[int, int], None]
"""Is told how many are done, and of how many."""

StageProgress = Callable[[str, float], None]
"""Is told the stage, and the part of it that is done."""
