"""Coverage, whether `coverage run` or testrig itself measures it.

Each worker has a data file of its own among the evidence. The controller only merges those.
"""

from __future__ import annotations

import atexit
import glob
import json
import os
import sys
from typing import Any, Iterator

from testrig_coverage import Mover, current, places, tidy, write_lcov

from .link import MARKER, SETTINGS, Link

DATA = SETTINGS.get("records", "") + ".coverage"


def begin() -> None:
    """Comes before the project is imported. A controller does not return from it."""
    if SETTINGS["is_controller"]:
        conclude()
    if SETTINGS["coverage"] and not current():
        try:
            import coverage
        except ImportError:
            Link().refuse(f"coverage = true needs the package `coverage` in {sys.executable}")
        measured = coverage.Coverage(data_file=DATA)
        measured.start()
        atexit.register(measured.save)
        atexit.register(measured.stop)
    if current():
        with open(SETTINGS["records"] + ".places", "w", encoding="utf-8") as file:
            json.dump(places(SETTINGS["root"]), file)


def obstacle() -> str | None:
    """Data that no controller will merge is whole only in one process."""
    is_hidden = current() and not current().config.data_file.startswith(DATA)
    return "coverage that the command does not show" if is_hidden else None


def patch_command_line(_module: Any) -> None:
    """In a script, what follows `coverage run` is for the controller, which has all the data."""
    if not os.path.exists(MARKER) or "run" in sys.argv[1:2]:
        return
    if not SETTINGS["is_controller"]:
        # Without a controller, this process has had all the tests.
        if os.environ.get("COVERAGE_FILE") == DATA:
            os._exit(0)
        return
    import coverage

    data, here = coverage.Coverage().config.data_file, places(SETTINGS["root"])[0]

    def move(old: str, new: str) -> None:
        if os.path.exists(data):
            tidy(data, move=(old, new))

    move(SETTINGS["submitted_from"], here)
    atexit.register(move, here, SETTINGS["submitted_from"])


def conclude() -> None:
    import coverage

    link, measured = Link(), current()
    if measured:
        measured.stop()
    link.say("started", {})
    data = os.path.join(SETTINGS["plugin"], "merged")
    whole, ours = coverage.CoverageData(data), places(SETTINGS["root"])
    for part, theirs in parts(link.next_order()[1]["evidence"]):
        whole.update(part, Mover(theirs, ours))
    if os.path.exists(data):
        tidy(data)
        if SETTINGS["coverage"]:
            write_lcov(
                data, measured.config.config_file if measured else True, SETTINGS["coverage"]
            )
        if measured:
            tidy(data, move=(ours[0], SETTINGS["submitted_from"]))
            whole = coverage.CoverageData(data)
            whole.read()
            # This is the file that the command names, with its earlier data if it appends.
            measured._data.update(whole)
    link.say("expected", 0)
    sys.stdout.flush()
    # `coverage run` is not to add what it has measured of this process.
    os._exit(0)


def parts(folders: list[str]) -> Iterator[tuple[Any, list[str]]]:
    """The data of each worker and its children, with the places of the agent that it ran on."""
    import coverage

    for folder in folders:
        for marker in glob.glob(os.path.join(glob.escape(folder), "*.places")):
            for path in glob.glob(glob.escape(os.path.splitext(marker)[0]) + ".coverage*"):
                if path.endswith("-journal"):
                    continue
                part = coverage.CoverageData(path)
                try:
                    part.read()
                except coverage.CoverageException:
                    # A process that is ended as it makes its file takes its data with it.
                    continue
                with open(marker, encoding="utf-8") as file:
                    yield part, json.load(file)
