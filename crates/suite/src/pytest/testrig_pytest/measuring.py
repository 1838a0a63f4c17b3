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
from testrig_coverage import Mover, current, places, tidy, write_lcov

from .link import SETTINGS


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


def gather(config: pytest.Config, folders: list[str]) -> None:
    """Leaves the controller's own data as evidence, and adds all that is in `folders`."""
    measured = current()
    if not measured:
        return
    import coverage

    with open(os.path.join(SETTINGS["evidence"], "places"), "w", encoding="utf-8") as file:
        json.dump(places(SETTINGS["root"]), file)
    # That this process has measured nothing is no news.
    measured._warn_no_data = measured._warn_unimported_source = False
    whole = measured.get_data()
    coverage.CoverageData(SETTINGS["data"] + "-own").update(whole)
    for folder in folders:
        for path in glob.glob(os.path.join(glob.escape(folder), "coverage-*")):
            if not path.startswith(SETTINGS["data"]) and not path.endswith("-journal"):
                with open(os.path.join(folder, "places"), encoding="utf-8") as file:
                    mover = Mover(json.load(file), places(SETTINGS["root"]))
                part = coverage.CoverageData(path)
                part.read()
                whole.update(part, mover)
    # pytest-cov is about to stop and report. Anything else goes on measuring the finish hooks.
    if config.pluginmanager.hasplugin("_cov"):
        measured.stop()
        tidy(measured.get_data().data_filename())
        root = places(SETTINGS["root"])[0]
        if config.option.cov_append and os.path.exists(measured.config.data_file):
            tidy(measured.config.data_file, move=(SETTINGS["submitted_from"], root))
    config.add_cleanup(lambda: hand_over(config, measured))


def hand_over(config: pytest.Config, measured: Any) -> None:
    plugin = config.pluginmanager.get_plugin("_cov")
    measured.stop()
    measured = getattr(getattr(plugin, "cov_controller", None), "cov", measured)
    measured.save()
    data, settings = measured.get_data().data_filename(), measured.config.config_file
    tidy(data)
    if SETTINGS["coverage"]:
        write_lcov(data, settings, SETTINGS["coverage"])
    tidy(data, move=(places(SETTINGS["root"])[0], SETTINGS["submitted_from"]))
