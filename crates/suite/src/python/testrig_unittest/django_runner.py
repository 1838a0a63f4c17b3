"""Django's `DiscoverRunner`, or the project's subclass of it.

Each slot goes through all of its steps. Tests are listed as soon as they are found, and a slot
makes its databases only when it has tests to run.
"""

from __future__ import annotations

import sys
import traceback
from typing import Any

from .link import SETTINGS, Link, text


def patch_command(module: Any) -> None:
    handle = module.Command.handle

    def check_and_handle(command: Any, *labels: str, **options: Any) -> Any:
        from django.test.runner import DiscoverRunner

        module.Command.handle = handle
        runner = module.get_runner(module.settings, options.get("testrunner"))
        if not (isinstance(runner, type) and issubclass(runner, DiscoverRunner)):
            Link().refuse(
                f"the test runner {runner.__name__} is not built on Django's DiscoverRunner; "
                "if it starts pytest, give testrig the pytest command"
            )
        return handle(command, *labels, **options)

    module.Command.handle = check_and_handle


def patch_runner(module: Any) -> None:
    create = module.DiscoverRunner.__init__

    def create_first(runner: Any, *args: Any, **kwargs: Any) -> None:
        module.DiscoverRunner.__init__ = create
        create(runner, *args, **kwargs)
        Steps(runner)

    module.DiscoverRunner.__init__ = create_first


def processes_of(runner: Any) -> int:
    """How many processes the command asks for, or 0."""
    from django.test import runner as module

    # Before Django 4.0, it is 1 without the flag.
    if runner.parallel == 1 and not any(word.startswith("--par") for word in sys.argv):
        return int(hasattr(module, "get_max_test_processes"))
    if runner.parallel > 1:
        # Projects pick a cache or a folder by this.
        vars(module)["_worker_id"] = SETTINGS["slot"] + 1
    return int(runner.parallel)


def whole_view(runner: Any, may_spread: bool) -> str | None:
    """What the runner has that must see the results of all tests."""
    from django.conf import settings

    if not may_spread and runner.suite_result.__module__ != "django.test.runner":
        return "the test runner's suite_result"
    # Each process of unittest-xml-reporting would write over the file of the others.
    writes_xml = any(kind.__module__.startswith("xmlrunner.") for kind in type(runner).__mro__)
    name = "TEST_OUTPUT_FILE_NAME"
    return name if writes_xml and getattr(settings, name, None) else None


class Steps:
    """Stands in for three methods of a runner, and calls them in turn."""

    def __init__(self, runner: Any) -> None:
        from .databases import Databases
        from .driver import Driver

        self.runner, self.driver, self.databases = runner, Driver(Link()), Databases(runner)
        self.driver.prepare = self.databases.prepare
        self.own = {}
        for name in ("run_tests", "build_suite", "run_suite"):
            self.own[name] = getattr(runner, name)
            setattr(runner, name, getattr(self, name))

    def run_tests(self, *args: Any, **kwargs: Any) -> Any:
        driver, message, output = self.driver, "the test runner did not run its suite", ""
        try:
            failures = self.own["run_tests"](*args, **kwargs)
            if driver.result is not None or not driver.has_tests_to_run():
                return failures
        except (Exception, SystemExit) as error:
            if driver.result is not None or not driver.has_tests_to_run():
                raise
            message = f"before any test: {type(error).__name__}: {str(error).strip()}"
            output = traceback.format_exc()
        driver.give_up(text(message), text(output))
        sys.exit(0)

    def build_suite(self, *args: Any, **kwargs: Any) -> Any:
        from .listing import Listing

        runner = self.runner
        if self.driver.order[0]:
            return self.own["build_suite"](*args, **kwargs)
        if runner.pdb:
            self.driver.link.refuse("--pdb needs a person at a terminal, and an agent has none")
        processes, runner.parallel = processes_of(runner), 0
        notes = []
        if getattr(runner, "shuffle", False) is None:
            runner.shuffle = int(SETTINGS["run"][:8], 16)
            notes.append(f"Django's order of the tests was that of --shuffle {runner.shuffle}")
        suite = self.own["build_suite"](*args, **kwargs)
        listing = Listing(suite)
        entries = list(listing.entries())
        need = self.databases.expect(listing.tests.values())
        need = need or whole_view(runner, may_spread=processes > 1 or SETTINGS["splits"])
        for entry, test in zip(entries, listing.tests.values()):
            if self.databases.is_shared:
                entry["group"] = "the suite"
            elif not entry["group"] and not SETTINGS["splits"]:
                entry["group"] = self.unit(test, str(entry["file"]), by_class=processes > 1)
        options = {
            "at_once": processes or None,
            "most_failures": 1 if runner.failfast else None,
        }
        labels = args[0] if args else kwargs.get("test_labels")
        collection = {"tests": entries, "has_units": True, "locations": list(labels or [])}
        self.driver.start(
            options, {**collection, "unusable": listing.unusable(), "notes": notes}, need
        )
        if not self.driver.has_tests_to_run():
            sys.exit(0)
        return suite

    def unit(self, test: Any, file: str, by_class: bool) -> str:
        """Django runs one kind of class after another, so a file has a unit for each kind."""
        if by_class:
            return text(f"{file}::{type(test).__qualname__}")
        kinds = [kind for kind in self.runner.reorder_by if isinstance(test, kind)]
        return f"{file} ({kinds[0].__name__})" if kinds else file

    def run_suite(self, *args: Any, **kwargs: Any) -> Any:
        if self.driver.result is not None or not self.driver.order[0]:
            return self.own["run_suite"](*args, **kwargs)
        self.driver.take_over()
        try:
            result = self.own["run_suite"](*args, **kwargs)
        finally:
            self.databases.end()
        # Django counts these for its exit code, and testrig has had them.
        for name in ("errors", "failures", "unexpectedSuccesses"):
            if self.driver.result is not None:
                setattr(self.driver.result, name, [])
        return result
