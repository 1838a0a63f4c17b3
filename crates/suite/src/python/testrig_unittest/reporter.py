"""Listens to the framework's own result object, and tells testrig what each test comes to."""

from __future__ import annotations

import functools
import time
from collections import defaultdict
from typing import Any, Callable
from unittest.suite import _ErrorHolder  # type: ignore[attr-defined]
from unittest.util import strclass

from .link import Link
from .listing import id_of
from .verdicts import Capture, Verdict

EVENTS = (
    "startTest addSuccess addError addFailure addSubTest addSkip addExpectedFailure "
    "addUnexpectedSuccess"
).split()


class Clock:
    # freezegun replaces what modules have imported, but does not look into classes.
    now = staticmethod(time.monotonic)


def setups_of(test: Any) -> list[str]:
    kind = type(test)
    return [f"setUpModule ({kind.__module__})", f"setUpClass ({strclass(kind)})"]


class Reporter:
    def __init__(self, link: Link, result: Any) -> None:
        self.link, self.result, self.capture = link, result, Capture()
        # The running test. Without one, the verdict is of what has happened since the last.
        self.test: Any = None
        self.verdict, self.began, self.failures = Verdict(), Clock.now(), 0
        # The tests that a suite is going to start by itself. It may start copies, with these ids.
        self.awaited: dict[str, list[tuple[str, Any]]] = {}
        # The `setUpClass` and `setUpModule` that have failed or skipped, by unittest's names.
        self.setups: defaultdict[str, Verdict] = defaultdict(Verdict)
        # Those of them that no test has had for its verdict yet.
        self.unclaimed: set[str] = set()
        self.noted = 0
        # The `id` of each entry of the result whose queries are in a verdict.
        self.shown: set[int] = set()
        result.dots = result.showAll = False
        for name in filter(lambda name: hasattr(result, name), EVENTS):
            setattr(result, name, functools.partial(self.relay, name, getattr(result, name)))

    def relay(self, name: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        test, *details = *args, *kwargs.values()
        self.follow(name, test)
        # The method may refuse its arguments, which testtools tries, or turn into another event.
        noted, answer = self.noted, method(*args, **kwargs)
        if name != "startTest" and self.noted == noted:
            self.noted += 1
            self.note(name, test, *details)
        return answer

    def expect(self, tests: dict[str, Any]) -> None:
        for name, test in tests.items():
            self.awaited.setdefault(id_of(test), []).append((name, test))

    def follow(self, event: str, test: Any) -> None:
        """Begins an awaited test at its first event."""
        waiting = self.awaited and self.awaited.get(id_of(test))
        if waiting and (event == "startTest" or id_of(test) != id_of(self.test)):
            self.begin(*waiting.pop(0))

    def note(self, event: str, test: Any, *details: Any) -> None:
        verdict, title = self.verdict, ""
        if isinstance(test, _ErrorHolder):
            title = test.id()
            if title.startswith("setUp"):
                verdict = self.setups[title]
                self.unclaimed.add(title)
            self.failures += event == "addError"
            verdict.is_shared |= title.startswith("tearDown") and event == "addError"
        # Subtests may have passed before the test came to this.
        if test is self.test and event in ("addSkip", "addExpectedFailure"):
            verdict.outcome = verdict.outcome.replace("passed", "")
        if event == "addSubTest" and details[1]:
            verdict.add_error(self.result, test, details[1], str(details[0]))
        elif event in ("addError", "addFailure"):
            verdict.add_error(self.result, test, details[0], title)
        elif event in ("addSuccess", "addSubTest"):
            verdict.add("passed")
        elif event == "addSkip":
            verdict.add("skipped", details[0])
        elif event == "addExpectedFailure":
            verdict.add("skipped", "expected failure")
        elif event == "addUnexpectedSuccess":
            verdict.add("failed", "unexpected success")

    def begin(self, name: str, test: Any) -> None:
        """What has failed since the last `end`, with no test running, is this test's."""
        if self.test is not None:
            self.end()
        self.test, self.began = test, Clock.now()
        self.link.say("began", name)

    def end_step(self) -> bool:
        """Ends a test or a suite. Returns whether all of its tests have a result."""
        unstarted, self.awaited = sum(self.awaited.values(), []), {}
        is_stopped = self.result.shouldStop
        # Of a suite that has stopped, only the test that it stopped at gets a result.
        while unstarted and (not is_stopped or self.is_stopped_at(unstarted[0][1])):
            self.begin(*unstarted.pop(0))
        for title in sorted(self.unclaimed - set(setups_of(self.test))):
            if self.setups[title].outcome == "failed":
                self.verdict.add(**vars(self.setups[title]))
        self.unclaimed.clear()
        self.end()
        return not unstarted

    def is_stopped_at(self, test: Any) -> bool:
        titles = set(setups_of(test)) - set(setups_of(self.test))
        return self.test is None or bool(titles & self.unclaimed)

    def end(self) -> None:
        """Gives the running test its result. Without one, a failure is the last test's."""
        verdict, test, self.verdict, self.test = self.verdict, self.test, Verdict(), None
        for title in setups_of(test):
            if title in self.unclaimed or title in self.setups and not verdict.outcome:
                verdict.add(**vars(self.setups[title]))
                self.unclaimed.discard(title)
        self.add_recorded_failures(verdict)
        has_failed = verdict.outcome == "failed"
        if test is None and not has_failed:
            return
        if not verdict.outcome:
            verdict.add("skipped", "its suite did not run it")
        verdict.output += self.capture.take(has_failed)
        seconds = 0 if test is None else Clock.now() - self.began
        self.link.say("late" if test is None else "result", {**vars(verdict), "seconds": seconds})
        # testrig counts failures itself, as it may try this test again.
        if has_failed and self.result.failfast:
            self.result.shouldStop = False

    def add_recorded_failures(self, verdict: Verdict) -> None:
        """The result may know more than its methods were told, such as the queries of a test."""
        lists = (self.result.errors, self.result.failures, self.result.unexpectedSuccesses)
        count = sum(map(len, lists))
        if count > self.failures:
            verdict.add("failed", "the test runner has recorded a failure")
            for entry in (entries[-1] for entries in lists[:2] if entries):
                if isinstance(entry, tuple) and len(entry) == 3 and id(entry) not in self.shown:
                    self.shown.add(id(entry))
                    verdict.add("failed", output=entry[2])
        self.failures = count
