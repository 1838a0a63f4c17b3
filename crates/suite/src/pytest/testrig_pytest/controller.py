"""The session that sees the whole suite, and whose exit status counts. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import ast
import os
import sys
from types import SimpleNamespace
from typing import Any

import pytest

from . import hooks, measuring, records
from .link import SETTINGS, Link
from .records import Record
from .session import Session, exited, halt, wish_to_stop

# Between two looks at what the workers have left.
PAUSE = 0.05
# No exit code is this, so whichever pytest gives is its own decision.
CUT_SHORT = -1


class Node:
    """As much of xdist's view of a worker as plugins use."""

    def __init__(self, config: pytest.Config, name: str) -> None:
        self.config = config
        self.gateway = SimpleNamespace(id=name)
        self.workerinfo = {
            "id": name,
            "sysplatform": sys.platform,
            "version_info": sys.version_info,
        }
        self.workerinfo["executable"] = sys.executable
        self.workeroutput: dict[str, Any] = {}
        self.workerinput = {
            "workerid": name,
            "workercount": SETTINGS["slots"],
            "testrunuid": SETTINGS["run"],
            "mainargv": sys.argv,
        }
        # pytest-randomly passes it on only where xdist is installed, and always expects it.
        if hasattr(config.option, "randomly_seed"):
            self.workerinput["randomly_seed"] = config.option.randomly_seed


def tell(config: pytest.Config, name: str, **arguments: Any) -> None:
    """Calls one of xdist's hooks. Coverage has a way of its own, so pytest-cov is left out."""
    if hasattr(config.hook, name):
        left_out = filter(None, [config.pluginmanager.get_plugin("_cov")])
        config.pluginmanager.subset_hook_caller(name, list(left_out))(**arguments)


class Collection:
    """Like xdist's, a controller collects nothing unless it is told to."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller

    def pytest_collection(self) -> bool | None:
        _, self.controller.collects = self.controller.link.next_order()
        return None if self.controller.collects else True


class Controller(Session):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.reader = records.Reader()
        self.nodes: dict[str, Node] = {}
        self.hooks: dict[str, Any] = {}
        # Whether each test has failed, once the plugins have been told of it.
        self.told: dict[str, bool] = {}
        # Failures that a retry may yet make up for.
        self.held: dict[str, Record] = {}
        # What each test that failed in this process has added to `testsfailed`.
        self.weights: dict[str, int] = {}
        # The same for all the tests that have failed elsewhere.
        self.weight_of_others = 0
        self.outputs: list[Record] = []
        self.stop: Record | None = None
        self.collects = False
        # The files that could not be collected, and that the run has come to.
        self.broken: set[str] = set()

    def adjust(self, config: pytest.Config) -> None:
        super().adjust(config)
        config.pluginmanager.register(Collection(self))

    def begin(self, session: pytest.Session) -> None:
        for slots in SETTINGS["agents"]:
            for name in slots[: self.wishes["at_once"]]:
                tell(session.config, "pytest_configure_node", node=self.node(session, name))
        inputs = {name: node.workerinput for name, node in self.nodes.items()}
        wanted = hooks.hear_every_phase(session.config)
        records.write_whole(SETTINGS["inputs"], repr((inputs, wanted)))
        super().begin(session)

    def node(self, session: pytest.Session, name: str) -> Node:
        if name not in self.nodes:
            self.nodes[name] = Node(session.config, name)
        return self.nodes[name]

    def wait_for_orders(self, session: pytest.Session) -> None:
        while not self.link.has_order(PAUSE):
            for record in self.reader.news(SETTINGS["evidence"]):
                self.take(session, record, holds=SETTINGS["retries"] > 0)

    def keep(self, session: pytest.Session, record: Record) -> None:
        """For a test that has run here. Its evidence is for a controller that follows a crash."""
        super().keep(session, record)
        if "stop" in record:
            self.stop = self.stop or record
        else:
            self.told[record["id"]] = record["failed"]
            self.weights[record["id"]] = sum(
                one["outcome"] == "failed" for one in record["reports"]
            )

    def take(self, session: pytest.Session, record: Record, holds: bool) -> None:
        name = record.get("id")
        if "stop" in record:
            self.stop = self.stop or record
        elif "collected" in record and not self.collects:
            session.testscollected = record["collected"]
        elif "output" in record:
            self.outputs.append(record)
        elif name is None:
            pass
        elif record.get("is_late"):
            self.log(session, record)
        elif name in self.told:
            if self.weights.get(name) and not record["failed"]:
                session.testsfailed -= self.weights.pop(name)
                self.told[name] = False
        elif record["failed"] and holds:
            self.held[name] = record
        else:
            self.held.pop(name, None)
            self.log(session, record)

    def log(self, session: pytest.Session, record: Record) -> None:
        name, config = record["id"], session.config
        self.told[name] = record["failed"]
        file, reports = name.split("::")[0], records.unpacked(config, record)
        if any(isinstance(report, pytest.CollectReport) and report.failed for report in reports):
            self.broken.add(name)
        # This process has made the same report, if it has collected.
        if name in self.unusable:
            return
        if file not in self.hooks:
            self.hooks[file] = self.items[name].ihook if name in self.items else config.hook
        for report in reports if self.wishes["is_parallel"] else ():
            report.worker_id = record.get("worker", "gw0")
            report.node = self.node(session, report.worker_id)
        self.weight_of_others += sum(
            report.failed and not hasattr(report, "wasxfail") for report in reports
        )
        try:
            records.log(self.hooks[file], record, reports)
            stop = wish_to_stop(session)
        except pytest.exit.Exception as error:
            stop = exited(error)
        self.reports.clear()
        if stop and not self.stop:
            self.stop = stop
            halt(stop)

    def finish(self, session: pytest.Session, evidence: list[str]) -> None:
        config, folders = session.config, [SETTINGS["evidence"], *evidence]
        for folder in folders:
            for record in self.reader.news(folder):
                self.take(session, record, holds=True)
        for record in list(self.held.values()):
            self.log(session, record)
        for record in self.outputs:
            node = self.node(session, record["worker"])
            try:
                node.workeroutput = ast.literal_eval(record["output"])
            except (ValueError, SyntaxError):
                # It is not plain data, so xdist could not have sent it either.
                continue
            tell(config, "pytest_testnodedown", node=node, error=None)
        measuring.gather(config, folders)
        self.show_only_the_summary(config)
        self.end_as_pytest_would(session)

    def show_only_the_summary(self, config: pytest.Config) -> None:
        """testrig shows the failures itself."""
        reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            reporter.ensure_newline()
            self.terminal.truncate(0)
            reporter._tw._file = self.screen
            reporter.reportchars = reporter.reportchars.replace("f", "").replace("E", "")
            for part in ("summary_errors", "summary_failures", "summary_stats"):
                setattr(reporter, part, lambda: None)

    def end_as_pytest_would(self, session: pytest.Session) -> None:
        own = {name for name, report in self.unusable.items() if report.failed}
        # A file that `--only` has left out is none of this run's business.
        session.testsfailed -= len(own - self.told.keys())
        broken = self.broken or own & self.told.keys()
        if os.path.exists(records.EXCUSED):
            weights = {**dict.fromkeys(own & self.told.keys(), 1), **self.weights}
            session.testsfailed -= self.weight_of_others + sum(weights.values())
            session.testsfailed, self.told, broken = max(0, session.testsfailed), {}, set()
        stop = self.stop or {"stop": ""}
        if stop["stop"] in ("pytest.exit", "session.shouldstop"):
            self.link.say("expected", CUT_SHORT)
            if "code" in stop:
                pytest.exit(stop["why"], stop["code"])
            raise session.Interrupted(stop["why"])
        is_lenient = (
            self.wishes["is_parallel"] or session.config.option.continue_on_collection_errors
        )
        if broken and not is_lenient:
            self.link.say("expected", pytest.ExitCode.INTERRUPTED)
            raise session.Interrupted("errors during collection")
        has_failures = session.testsfailed > 0 and any(self.told.values())
        self.link.say("expected", 1 if has_failures else 0 if session.testscollected else 5)
        if stop["stop"]:
            session.shouldfail = stop["why"]
            raise session.Failed(stop["why"])
