"""Takes testrig's orders, and runs their tests in place of the whole suite."""

from __future__ import annotations

import faulthandler
import itertools
import os
import unittest
from typing import Any, Callable

from . import measuring
from .link import Link
from .listing import PLAIN_RUN, Listing, narrowed
from .reporter import Clock, Reporter

FIXTURES: Any = unittest.TestSuite()
# An order ends early after a failure or so many seconds, in case the run has been halted.
LONGEST_ORDER = 0.1


def tear_down(result: Any, following: Any) -> None:
    """Ends the fixtures of a class and a module, unless the `following` test shares them."""
    last = result._previousTestClass
    if last is None or last is type(following):
        return
    FIXTURES._tearDownPreviousClass(None, result)
    if following is not None and type(following).__module__ == last.__module__:
        # unittest knows the module from the last class, and this one has nothing to tear down.
        result._previousTestClass = type("TornDown", (), {"__module__": last.__module__})
    else:
        FIXTURES._handleModuleTearDown(result)
        result._previousTestClass, result._moduleSetUpFailed = None, False


class Driver:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.listed: set[str] = set()
        # The order that is being carried out.
        self.order: tuple[str, Any] = ("", None)
        # The framework's result object, once it has started the suite.
        self.result: Any = None
        # Makes the process fit for a test. If it cannot, another process takes its place.
        self.prepare: Callable[[Any], bool] = lambda test: True

    def has_tests_to_run(self) -> bool:
        return self.order[0] == "run_all"

    def start(self, options: dict[str, Any], collection: dict[str, Any], need: str | None) -> None:
        """Returns when there are tests to run, or when the process is to end.

        `need` is what needs all tests in one process.
        """
        self.listed = {test["id"] for test in collection["tests"]}
        unmerged = measuring.obstacle()
        self.link.say("started", {**options, "needs_one_process": need or unmerged})
        self.order = self.link.next_order()
        if self.order[0] == "list":
            self.link.say("listed", collection)
            self.order = self.link.next_order()
        # This process is not to write over the data of the one that has the tests.
        if unmerged and not self.has_tests_to_run():
            os._exit(0)

    def take_over(self) -> None:
        """The next suite that is run is the framework's whole suite."""
        suite_class: Any = unittest.TestSuite

        def run(suite: Any, result: Any, debug: bool = False) -> Any:
            suite_class.run = PLAIN_RUN
            self.serve(Listing(suite, takes=True), result)
            # Failures have been reported, so the exit code is to say only what else goes wrong.
            if result.errors or result.failures or result.unexpectedSuccesses:
                result.wasSuccessful = lambda: True
            result.testsRun = max(result.testsRun, 1)
            return result

        suite_class.run = run

    def give_up(self, message: str, output: str = "") -> None:
        """Fails the first test of the order and halts the run, as no test can be run."""
        while self.has_tests_to_run():
            self.link.say("began", self.order[1]["tests"][0]["id"])
            verdict = {"outcome": "failed", "message": message, "output": output, "is_shared": True}
            self.link.say("result", verdict)
            self.link.say("halt", "the test runner could not start")
            self.link.say("idle")
            self.order = self.link.next_order()

    def serve(self, listing: Listing, result: Any) -> None:
        self.result = result
        for name in sorted(set(listing.tests) - self.listed):
            self.give_up(f"the test runner has added {name} after it had found the tests")
        # An interrupt is to show where a test hangs.
        unittest.removeHandler()
        if not faulthandler.is_enabled():
            faulthandler.enable(2)
        reporter = Reporter(self.link, result)
        result._testRunEntered = True
        spent: set[str] = set()
        try:
            while self.has_tests_to_run():
                names = [test["id"] for test in self.order[1]["tests"]]
                # A test object is made to run once.
                if spent.intersection(names) or not self.run_all(listing, reporter, names, spent):
                    self.link.say("retire")
                self.link.say("idle")
                self.order = self.link.next_order()
            tear_down(result, None)
            reporter.end()
        finally:
            result._testRunEntered = False
            reporter.capture.end()

    def run_all(
        self, listing: Listing, reporter: Reporter, names: list[str], spent: set[str]
    ) -> bool:
        """Returns whether the process can go on."""
        result, tests = self.result, listing.tests
        failures, deadline = reporter.failures, Clock.now() + LONGEST_ORDER
        following = dict(zip(names, [*names[1:], self.order[1]["next"]]))
        steps = itertools.groupby(names, lambda name: id(listing.suites.get(name, name)))
        for step in (list(members) for _, members in steps):
            first, suite = tests.get(step[0]), listing.suites.get(step[0])
            tear_down(result, first)
            reporter.end()
            if first is None:
                self.link.say("began", step[0])
                self.report_missing(step[0])
                continue
            if not self.prepare(first):
                return False
            spent.update(step)
            if suite is None:
                reporter.begin(step[0], tests.pop(step[0]))
                unittest.TestSuite([first]).run(result)
            else:
                reporter.expect({name: tests[name] for name in step})
                narrowed(suite, {id(tests[name]) for name in step})(result)
            tear_down(result, tests.get(following[step[-1]]))
            is_whole = reporter.end_step()
            if result.shouldStop:
                self.link.say("halt", f"{step[0]} stopped the test runner")
                break
            if not is_whole:
                return False
            if reporter.failures > failures or Clock.now() > deadline:
                break
        return True

    def report_missing(self, name: str) -> None:
        if name in self.listed:
            verdict = {"outcome": "skipped", "message": "the test runner has left it out"}
        else:
            verdict = {"outcome": "not_executed", "message": "another process did not find it"}
        self.link.say("result", verdict)
