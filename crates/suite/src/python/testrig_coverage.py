"""The data files of coverage.py, as the plugins for pytest and unittest merge them."""

from __future__ import annotations

import os
import sys
from typing import Any

PLUGINS = ("/testrig_pytest/", "/testrig_unittest/", "/testrig_coverage.py")


def current() -> Any:
    coverage = sys.modules.get("coverage")
    return coverage.Coverage.current() if hasattr(coverage, "Coverage") and coverage else None


def places(root: str) -> list[str]:
    """The folders that differ from one agent to another."""
    return [os.path.realpath(root), os.path.realpath(sys.prefix)]


class Mover:
    """Gives another agent's paths their places here. coverage 6 asks `map`, and later ones call."""

    def __init__(self, theirs: list[str], ours: list[str]) -> None:
        self.pairs = sorted(zip(theirs, ours), key=lambda pair: -len(pair[0]))

    def map(self, path: str) -> str:
        for theirs, ours in self.pairs:
            if path.startswith(theirs + os.sep):
                return ours + path[len(theirs) :]
        return path

    __call__ = map


def tidy(data: str, move: tuple[str, str] | None = None) -> None:
    """Drops the plugins' files and other agents' temporary ones.

    It may `move` the project's files from one root to another, as the data goes between machines.
    """
    import sqlite3

    old, new = (os.path.join(root, "") for root in move or ("", ""))
    database = sqlite3.connect(data)
    with database:
        for number, path in database.execute("SELECT id, path FROM file").fetchall():
            is_ours = any(part in path for part in PLUGINS)
            if is_ours or "/testrig-" in path and not os.path.exists(path):
                for table in ("line_bits", "arc", "tracer"):
                    database.execute(f"DELETE FROM {table} WHERE file_id = ?", (number,))
                database.execute("DELETE FROM file WHERE id = ?", (number,))
            elif move and path.startswith(old):
                moved = new + path[len(old) :]
                database.execute("UPDATE OR IGNORE file SET path = ? WHERE id = ?", (moved, number))
    database.close()


def write_lcov(data: str, settings: str | bool | None, lcov: str) -> None:
    """`settings` is the file of coverage.py's configuration, or whether to look for one."""
    import coverage

    whole = coverage.Coverage(data_file=data, config_file=settings or False)
    whole.set_option("run:parallel", False)
    whole.load()
    try:
        whole.lcov_report(outfile=lcov, ignore_errors=True)
    except coverage.CoverageException as error:
        print(f"no lcov.info: {error}")
