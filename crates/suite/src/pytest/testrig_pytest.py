"""The pytest plugin of testrig: collects as usual, then runs the tests it is told to.

It is loaded through PYTEST_PLUGINS, before pytest captures any stream. It must work with
whatever Python and pytest a project has, so it uses nothing newer than Python 3.8.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import gc
import json
import os
import sys
import traceback
import zlib
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

FOLDER = os.path.dirname(os.path.abspath(__file__))
SETTINGS: dict[str, Any] = json.loads(os.environ.pop("TESTRIG_PYTEST"))
WORKER = "gw" + os.environ.get("TESTRIG_SLOT", "0")
RUN = format(zlib.crc32(os.environ.get("TESTRIG_RUN", FOLDER).encode()), "032x")
# testrig shortens output further, and says so. This only bounds what is sent to it.
LONGEST_OUTPUT = 4 << 20
UNKNOWN = "its id differs between processes; if it has parameters, give them fixed ids"


def hide_from_children() -> None:
    """A pytest that a test starts must not load this plugin, or read our orders."""
    for name, value in SETTINGS["restore"].items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    sys.path[:] = [path for path in sys.path if path != FOLDER]
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)


def open_coverage(**options: Any) -> Any:
    try:
        import coverage
    except ImportError:
        sys.exit(f"coverage = true needs the package `coverage` in {sys.executable}")
    data = os.path.join(SETTINGS["coverage"], "data")
    return coverage.Coverage(data_file=data, **options)


def write_lcov() -> NoReturn:
    measured = open_coverage()
    measured.combine()
    path = os.path.join(SETTINGS["coverage"], "lcov")
    measured.lcov_report(outfile=path, ignore_errors=True)
    os._exit(0)


def text(value: object) -> str:
    """Without lone surrogates, which are not Unicode."""
    return str(value).encode("utf-8", "backslashreplace").decode()


def verdict(
    outcome: str, message: str = "", output: str = "", seconds: float = 0.0
) -> dict[str, Any]:
    if len(output) > LONGEST_OUTPUT:
        output = output[: LONGEST_OUTPUT // 2] + output[-LONGEST_OUTPUT // 2 :]
    return {
        "outcome": outcome,
        "message": text(message[:1000]),
        "output": text(output),
        "seconds": seconds,
    }


def judge(reports: list[Any]) -> dict[str, Any]:
    """One verdict for a test's setup, call, subtests and teardown, or for a collector."""
    own = [report for report in reports if not hasattr(report, "context")]
    seconds = sum(getattr(report, "duration", 0.0) for report in own)
    failed = [report for report in reports if report.failed]
    if failed:
        parts = [
            (f"{report.head_line}\n" if hasattr(report, "context") else "") + report.longreprtext
            for report in failed
        ]
        # Each phase's report repeats what the phases before it captured.
        sections = dict.fromkeys(one for report in reports for one in report.sections)
        parts += [f"--- {title} ---\n{content}" for title, content in sections]
        return verdict("failed", cause(failed[0]), "\n".join(parts), seconds)
    for report in own:
        if report.skipped and hasattr(report, "wasxfail"):
            why = f"expected failure: {report.wasxfail}".rstrip(": ")
            return verdict("skipped", why, seconds=seconds)
        if report.skipped:
            why = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            return verdict("skipped", why.replace("Skipped: ", "", 1), seconds=seconds)
    if not any(report.passed and report.when == "call" for report in own):
        return verdict("not_executed", "pytest did not call it")
    return verdict("passed", seconds=seconds)


def cause(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = report.longreprtext.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    message = crash.message if crash else (marked or lines or [""])[-1]
    return str(message if report.when == "call" else f"in {report.when}: {message}")


def group_of(item: pytest.Item, across_files: bool) -> str | None:
    names = {
        text(mark.args[0] if mark.args else mark.kwargs.get("name", "default"))
        for mark in item.iter_markers("xdist_group")
    }
    # Apart from the tests that they follow, these would be skipped or would fail.
    for mark in item.iter_markers():
        if mark.name in ("dependency", "order", "incremental") and not names:
            return "in order" if across_files else "in " + text(item.nodeid).split("::")[0]
    return "_".join(sorted(names)) or None


class Slot:
    """Runs one test for each order."""

    def __init__(self) -> None:
        self.orders = os.fdopen(os.dup(0), "rb")
        self.replies = os.fdopen(os.dup(0), "wb")
        self.errors = os.fdopen(os.dup(2), "w", errors="backslashreplace")
        # What pytest and its plugins print is wanted only if the process dies.
        path = os.path.join(FOLDER, f"captured-{WORKER}-3")
        self.terminal = open(path, "a", encoding="utf-8", errors="backslashreplace")
        self.pid = os.getpid()
        self.unusable: dict[str, Any] = {}
        self.notes: list[str] = []
        self.reports: list[pytest.TestReport] = []

    def say(self, kind: str, content: Any) -> None:
        # A test that forks may return twice.
        if os.getpid() != self.pid:
            os._exit(0)
        self.replies.write(json.dumps({kind: content}).encode() + b"\n")
        self.replies.flush()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.unusable[text(report.nodeid or "collection")] = judge([report])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items: dict[str, pytest.Item] = {}
        for item in session.items:
            name, count = text(item.nodeid), 1
            while name in items:
                count += 1
                name = f"{text(item.nodeid)} #{count}"
            items[name] = item
        listing = self.listing(session.config, items) if SETTINGS["task"] == "list" else {}
        reporter: Any = session.config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            reporter._tw._file = self.terminal
        self.say("collected", listing)
        for line in self.orders:
            order = json.loads(line)
            if order is None:
                break
            name, following = order
            if name in items:
                self.run(session, items[name], items.get(following))
            else:
                self.say("began", None)
                self.say("result", self.unusable.get(name, verdict("not_executed", UNKNOWN)))
        self.tear_down_for(session, None)
        # They have been reported. An exit code of 1 now means that something else has failed.
        session.testsfailed = 0
        # pytest and Python would search all that is left several times more on their way out.
        gc.collect()
        getattr(gc, "freeze", gc.collect)()
        return True

    def listing(self, config: pytest.Config, items: dict[str, pytest.Item]) -> dict[str, Any]:
        marks = [mark for item in items.values() for mark in item.iter_markers("dependency")]
        across_files = any(mark.kwargs.get("scope") in ("session", "package") for mark in marks)
        rootdir = os.path.relpath(config.rootpath, config.invocation_params.dir)
        return {
            "tests": [
                {"id": name, "file": name.split("::")[0], "group": group_of(item, across_files)}
                for name, item in items.items()
            ],
            "unusable": list(self.unusable),
            "locations": [text(word) for word in config.option.file_or_dir or []],
            "rootdir": "" if rootdir == "." else text(rootdir),
            "notes": self.notes,
        }

    def run(
        self, session: pytest.Session, item: pytest.Item, following: pytest.Item | None
    ) -> None:
        self.tear_down_for(session, item)
        self.say("began", None)
        self.reports = []
        self.terminal.truncate(0)
        try:
            # With no word of what follows, the fixtures of its module and class are kept.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following or item.parent)
        except BaseException:
            self.show_interruption(item)
            self.silence()
            raise
        self.say("result", judge(self.reports))

    def tear_down_for(self, session: pytest.Session, item: pytest.Item | None) -> None:
        """Ends the fixtures that were kept for a test which did not come."""
        try:
            session._setupstate.teardown_exact(item)
        except (Exception, pytest.fail.Exception) as error:
            why = f"in teardown: {type(error).__name__}: {error}"
            self.say("late", verdict("failed", why, traceback.format_exc()))

    def silence(self) -> None:
        """Keeps pytest's summary of other tests out of this one's output."""
        self.terminal.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.terminal.fileno())

    def show_interruption(self, item: pytest.Item) -> None:
        """Says where a test was when its time ran out, and what it had printed."""
        self.errors.writelines(content for _, _, content in item._report_sections)
        kind, error, trace = sys.exc_info()
        plumbing = ("/_pytest/", "/pluggy/", FOLDER)
        frames = traceback.extract_tb(trace)
        own = [one for one in frames if not any(part in one.filename for part in plumbing)]
        self.errors.writelines(["\nIt was here:\n", *traceback.format_list(own)])
        self.errors.writelines(traceback.format_exception_only(kind, error))
        self.errors.flush()


class StandInForXdist:
    """What a suite that is written for xdist needs where xdist is not installed."""

    @pytest.fixture(scope="session")
    def worker_id(self) -> str:
        return WORKER

    @pytest.fixture(scope="session")
    def testrun_uid(self) -> str:
        return RUN


if SETTINGS["task"] == "lcov":
    write_lcov()
SLOT = Slot()
hide_from_children()
os.environ["PYTEST_XDIST_WORKER"] = WORKER
os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(SETTINGS["slots"])
os.environ["PYTEST_XDIST_TESTRUNUID"] = RUN


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if not pluginmanager.hasplugin("xdist"):
        group = parser.getgroup("testrig")
        group._addoption("-n", "--numprocesses", dest="numprocesses")
        for name in ("--dist", "--maxprocesses", "--max-worker-restart"):
            group.addoption(name)
        pluginmanager.register(StandInForXdist())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    # pytest-cov would measure, and judge, only the part of the suite that this process runs.
    sources = getattr(early_config.known_args_namespace, "cov_source", None) or []
    early_config.known_args_namespace.cov_source = []
    if SETTINGS["coverage"]:
        named = [source for source in sources if source is not True]
        branch = getattr(early_config.known_args_namespace, "cov_branch", None)
        measured = open_coverage(data_suffix=True, source=named or None, branch=branch)
        measured.start()
        early_config.add_cleanup(measured.save)
        early_config.add_cleanup(measured.stop)
    elif sources:
        SLOT.notes.append("pytest's --cov is ignored; use --coverage, which merges all agents'")
    # pytest now starts to capture. In files with names, a test's output outlives its crash.
    capture: Any = sys.modules["_pytest.capture"]
    streams, anonymous = iter((1, 2)), capture.TemporaryFile

    def with_name(**options: Any) -> Any:
        stream = next(streams, None)
        path = os.path.join(FOLDER, f"captured-{WORKER}-{stream}")
        return open(path, "w+b", **options) if stream else anonymous(**options)

    capture.TemporaryFile = with_name
    yield
    capture.TemporaryFile = anonymous


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    option = config.option
    if option.maxfail:
        SLOT.notes.append("pytest's -x and --maxfail are ignored; use --fail-fast")
    if getattr(option, "xmlpath", None):
        SLOT.notes.append("pytest's --junitxml is ignored; --out DIR writes junit.xml")
    if getattr(option, "htmlpath", None):
        SLOT.notes.append("pytest's --html sees only the tests of one process")
    if getattr(option, "cov_fail_under", None):
        SLOT.notes.append("pytest's --cov-fail-under is ignored; check lcov.info instead")
    option.maxfail, option.xmlpath, option.usepdb = 0, None, False
    option.numprocesses, option.dist, option.tx, option.distload = 0, "no", [], False
    parent = option.basetemp or FOLDER
    os.makedirs(parent, exist_ok=True)
    option.basetemp = os.path.join(parent, WORKER)
    if not option.collectonly:
        config.pluginmanager.register(SLOT)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "xdist_group(name): its tests share one process")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    # Not sooner: plugins that saw it while configuring would wait for an xdist controller.
    config: Any = session.config
    config.workeroutput = {}
    config.workerinput = {
        "workerid": WORKER,
        "workercount": SETTINGS["slots"],
        "testrunuid": RUN,
        "mainargv": sys.argv,
    }
