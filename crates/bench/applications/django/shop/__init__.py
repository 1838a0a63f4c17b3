"""A small shop that is run through Django's admin."""

import os


def planted(regression: str) -> bool:
    """Whether this server has the regression of this name in regressions.txt."""
    return os.environ.get("REGRESSION") == regression
