"""Failures that a user can act on. Each message names the file, the cause and the remedy."""


class VvcEnhanceError(Exception):
    """The job failed: bad input, a broken model, a crashed encoder."""


class UsageError(VvcEnhanceError):
    """The call was wrong, and no work was started."""
