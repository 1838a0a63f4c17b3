"""Coverage, whether pytest-cov, `coverage run` or testrig itself measures it.

Each worker has a data file of its own among the evidence. At its end the controller adds those to
its own data, so whoever reports on that sees the whole suite.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import glob
import json
import os
import sys
from typing import Any

import pytest

from .link import SETTINGS


def current() -> Any:
    coverage = sys.modules.get("coverage")
    return coverage.Coverage.current() if hasattr(coverage, "Coverage") and coverage else None


def start_if_asked(config: pytest.Config) -> None:
    """For testrig's `--coverage`, unless the command measures already."""
    given = vars(config.known_args_namespace)
    if not SETTINGS["coverage"] or current() or given.get("cov_source") and not given["no_cov"]:
        return
    try:
        import coverage
    except ImportError:
        sys.exit(f"coverage = true needs the package `coverage` in {sys.executable}")
    measured = coverage.Coverage(
        data_file=SETTINGS["data"], config_file=given.get("cov_config") or True
    )
    measured.start()
    config.add_cleanup(measured.save)
    config.add_cleanup(measured.stop)


def restore_variable() -> None:
    """Only what measures a worker, with its children, is to write among the evidence."""
    if not current():
        del os.environ["COVERAGE_FILE"]
        os.environ.update(SETTINGS["own_variables"])


class Mover:
    """Gives another agent's paths their places here. coverage 6 asks `map`, and later ones call."""

    def __init__(self, theirs: list[str]) -> None:
        self.pairs = sorted(zip(theirs, places()), key=lambda pair: -len(pair[0]))

    def map(self, path: str) -> str:
        for theirs, ours in self.pairs:
            if path.startswith(theirs + os.sep):
                return ours + path[len(theirs) :]
        return path

    __call__ = map


def places() -> list[str]:
    return [os.path.realpath(SETTINGS["root"]), os.path.realpath(sys.prefix)]


def gather(config: pytest.Config, folders: list[str]) -> None:
    """Leaves the controller's own data as evidence, and adds all that is in `folders`."""
    measured = current()
    if not measured:
        return
    import coverage

    with open(os.path.join(SETTINGS["evidence"], "places"), "w", encoding="utf-8") as file:
        json.dump(places(), file)
    # That this process has measured nothing is no news.
    measured._warn_no_data = measured._warn_unimported_source = False
    whole = measured.get_data()
    coverage.CoverageData(SETTINGS["data"] + "-own").update(whole)
    for folder in folders:
        for path in glob.glob(os.path.join(glob.escape(folder), "coverage-*")):
            if not path.startswith(SETTINGS["data"]) and not path.endswith("-journal"):
                with open(os.path.join(folder, "places"), encoding="utf-8") as file:
                    mover = Mover(json.load(file))
                part = coverage.CoverageData(path)
                part.read()
                whole.update(part, mover)
    # pytest-cov is about to stop and report. Anything else goes on measuring the finish hooks.
    if config.pluginmanager.hasplugin("_cov"):
        measured.stop()
        tidy(measured.get_data().data_filename())
        if config.option.cov_append and os.path.exists(measured.config.data_file):
            tidy(measured.config.data_file, move=(SETTINGS["submitted_from"], places()[0]))
    config.add_cleanup(lambda: hand_over(config, measured))


def tidy(data: str, move: tuple[str, str] | None = None) -> None:
    """Drops this plugin's files and other agents' temporary ones.

    It may `move` the project's files from one root to another, as the data goes between machines.
    """
    import sqlite3

    old, new = (os.path.join(root, "") for root in move or ("", ""))
    database = sqlite3.connect(data)
    with database:
        for number, path in database.execute("SELECT id, path FROM file").fetchall():
            if "/testrig_pytest/" in path or "/testrig-" in path and not os.path.exists(path):
                for table in ("line_bits", "arc", "tracer"):
                    database.execute(f"DELETE FROM {table} WHERE file_id = ?", (number,))
                database.execute("DELETE FROM file WHERE id = ?", (number,))
            elif move and path.startswith(old):
                moved = new + path[len(old) :]
                database.execute("UPDATE OR IGNORE file SET path = ? WHERE id = ?", (moved, number))
    database.close()


def hand_over(config: pytest.Config, measured: Any) -> None:
    import coverage

    plugin = config.pluginmanager.get_plugin("_cov")
    measured.stop()
    measured = getattr(getattr(plugin, "cov_controller", None), "cov", measured)
    measured.save()
    data, settings = measured.get_data().data_filename(), measured.config.config_file
    tidy(data)
    if SETTINGS["coverage"]:
        whole = coverage.Coverage(data_file=data, config_file=settings or False)
        whole.set_option("run:parallel", False)
        whole.load()
        try:
            whole.lcov_report(outfile=SETTINGS["coverage"], ignore_errors=True)
        except coverage.CoverageException as error:
            print(f"no lcov.info: {error}")
    tidy(data, move=(places()[0], SETTINGS["submitted_from"]))
