"""What a controller and a worker share: taking orders, and running a test. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import gc
import os
import sys
import traceback
import warnings
from collections.abc import Generator
from typing import Any

import pytest

from . import measuring, options, records
from .link import FOLDER, SETTINGS, Link, text
from .live import LiveCopy
from .verdicts import judge, standing, verdict

UNKNOWN = "its id differs between processes; if it has parameters, give them fixed ids"

USUAL_FIELDS = vars(pytest.TestReport("", ("", 0, ""), {}, "passed", None, "setup")).keys()


def capture_file(stream: int) -> str:
    return os.path.join(FOLDER, f"captured-{SETTINGS['name']}-{stream}")


class Session:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.evidence = records.Writer()
        # What pytest and its plugins print is wanted only if the process dies.
        self.terminal = open(capture_file(3), "a", encoding="utf-8", errors="backslashreplace")
        self.screen: Any = None
        self.live = LiveCopy(capture_file(4))
        self.wishes: dict[str, Any] = {}
        self.items: dict[str, pytest.Item] = {}
        self.unusable: dict[str, pytest.CollectReport] = {}
        # Of the running test: the reports that were logged, all that were made, and its warnings.
        self.reports: list[Any] = []
        self.made: list[Any] = []
        self.warnings: list[Any] = []
        self.last = ""
        # Whether a fixture of a class, a module or the session has ended with the running test.
        self.ends_shared = False
        # How many failed reports pytest has counted.
        self.failures = 0
        self.keeps_every_phase = True

    def wait_for_orders(self, session: pytest.Session) -> None:
        """Does what there is to do until an order comes."""

    def finish(self, session: pytest.Session, evidence: list[str]) -> None:
        raise NotImplementedError

    def keep(self, session: pytest.Session, record: records.Record) -> None:
        self.evidence.add(record)

    def before_conftests(self, config: pytest.Config) -> None:
        measuring.start_if_asked(config)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        self.before_conftests(early_config)
        # pytest now starts to capture. In files with names, a test's output outlives its crash.
        capture: Any = sys.modules["_pytest.capture"]
        streams, anonymous = iter((1, 2)), capture.TemporaryFile

        def with_name(**settings: Any) -> Any:
            stream = next(streams, None)
            return (
                open(capture_file(stream), "w+b", **settings) if stream else anonymous(**settings)
            )

        capture.TemporaryFile = with_name
        yield
        capture.TemporaryFile = anonymous

    def adjust(self, config: pytest.Config) -> None:
        self.wishes = options.take_wishes(config)
        parent = config.option.basetemp or FOLDER
        os.makedirs(parent, exist_ok=True)
        config.option.basetemp = os.path.join(parent, SETTINGS["name"])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        self.adjust(config)
        outcome = yield
        if not outcome.excinfo:
            self.ends_with(outcome.get_result())

    def ends_with(self, code: int) -> None:
        """pytest is done, and Python is about to exit."""

    def begin(self, session: pytest.Session) -> None:
        self.link.say("started", self.wishes)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, None, None]:
        # Every start hook has run by now.
        self.link.hide()
        self.begin(session)
        yield

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.failures += report.failed
        if not report.passed:
            self.unusable[text(report.nodeid or "collection")] = report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.failures += report.failed
        self.reports.append(report)
        if report.sections and report.when != "teardown":
            self.live.add_phase(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        if not outcome.excinfo:
            self.made.append(outcome.get_result())

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self.ends_shared |= fixturedef.scope != "function"

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        one = warning_message
        self.warnings.append((one.category.__name__, str(one.message), one.filename, one.lineno))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in getattr(session, "items", ()):
            name, count = text(item.nodeid), 1
            while name in self.items:
                count += 1
                name = f"{text(item.nodeid)} #{count}"
            self.items[name] = item
        reporter: Any = session.config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            self.screen, reporter._tw._file = reporter._tw._file, self.terminal
            # Nobody sees its progress, which takes time for each test.
            reporter._show_progress_info, reporter._showfspath = False, False
        self.live.attach(session.config)
        while True:
            self.wait_for_orders(session)
            kind, content = self.link.next_order()
            if kind == "run":
                self.run(session, content["id"], content["next"], content["counts"])
            elif kind == "list":
                self.evidence.add({"collected": len(self.items)})
                listing = options.listing(session.config, self.items, self.wishes)
                self.link.say("listed", {**listing, "unusable": list(self.unusable)})
            else:
                self.tear_down_for(session, None)
                if kind == "finish":
                    break
                self.link.say("idle")
        self.finish(session, content)
        # pytest and Python would search all that is left several times more on their way out.
        gc.collect()
        getattr(gc, "freeze", gc.collect)()
        return True

    def run(self, session: pytest.Session, name: str, following: str | None, counts: bool) -> None:
        if not SETTINGS["is_trial"] and os.path.exists(records.HALT):
            self.link.say("halt", records.read_whole(records.HALT))
            return
        item = self.items.get(name)
        if item:
            self.tear_down_for(session, item)
        self.live.clear()
        self.link.say("began")
        self.reports, self.made, self.warnings, self.last = [], [], [], name
        stop, self.ends_shared = None, False
        if item:
            stop = self.call(session, item, self.items.get(following or ""))
        elif name in self.unusable:
            self.reports = [self.unusable[name]]
        reports = standing(self.reports)
        result = judge(reports, self.made) if item or reports else verdict("not_executed", UNKNOWN)
        self.link.end_if_forked()
        if counts:
            kept = [one for one in reports if self.keeps_every_phase or not is_blank(one)]
            record = {
                "id": name,
                "failed": result["outcome"] == "failed",
                "worker": SETTINGS["name"],
                "reports": records.packed(session.config, kept),
                "warnings": self.warnings,
            }
            self.keep(session, record)
        if stop and not SETTINGS["is_trial"]:
            self.keep(session, stop)
            self.link.say("halt", halt(stop))
        is_shared = self.ends_shared and any(
            one.failed and one.when == "teardown" for one in reports
        )
        self.link.say("result", {**result, "is_shared": is_shared})

    def call(
        self, session: pytest.Session, item: pytest.Item, following: pytest.Item | None
    ) -> records.Record | None:
        """Returns a record if the session is to stop."""
        self.terminal.truncate(0)
        try:
            # With no word of what follows, the fixtures of its module and class are kept.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following or item.parent)
        except pytest.exit.Exception as error:
            return exited(error)
        except BaseException:
            self.show_interruption(item)
            raise
        return wish_to_stop(session)

    def tear_down_for(self, session: pytest.Session, item: pytest.Item | None) -> None:
        """Ends the fixtures that were kept for a test which did not come."""
        try:
            session._setupstate.teardown_exact(item)
        except (Exception, pytest.fail.Exception) as error:
            why, trace = f"in teardown: {type(error).__name__}: {error}", traceback.format_exc()
            self.evidence.add({"id": self.last, "failed": True, "error": trace, "is_late": True})
            self.link.say("late", verdict("failed", why, trace))

    def show_interruption(self, item: pytest.Item) -> None:
        """Says where a test was when its time ran out, and what it had printed."""
        errors = self.link.errors
        errors.writelines(content for _, _, content in item._report_sections)
        kind, error, trace = sys.exc_info()
        plumbing = (f"{os.sep}_pytest{os.sep}", f"{os.sep}pluggy{os.sep}", FOLDER)
        frames = traceback.extract_tb(trace)
        own = [one for one in frames if not any(part in one.filename for part in plumbing)]
        errors.writelines(["\nIt was here:\n", *traceback.format_list(own)])
        errors.writelines(traceback.format_exception_only(kind, error))
        errors.flush()
        # pytest's summary of other tests is to stay out of this one's output.
        self.terminal.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.terminal.fileno())


def is_blank(report: Any) -> bool:
    """Whether it is of a setup or a teardown that has passed, and that no plugin has added to."""
    is_plain = report.passed and report.when != "call" and not report.sections
    return bool(is_plain and vars(report).keys() <= USUAL_FIELDS)


def exited(error: Any) -> records.Record:
    return {"stop": "pytest.exit", "why": text(error.msg), "code": error.returncode}


def wish_to_stop(session: pytest.Session) -> records.Record | None:
    for name in ("shouldfail", "shouldstop"):
        if getattr(session, name):
            return {"stop": f"session.{name}", "why": text(getattr(session, name))}
    return None


def halt(stop: records.Record) -> str:
    """Keeps this agent's other processes from beginning a test. Returns the reason."""
    why = f"{stop['stop']} said: {stop['why']}"
    records.write_whole(records.HALT, why)
    return why
