"""A process that runs tests, and looks like xdist's worker to plugins. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import ast
import os
import socket
import time
from typing import Any

import pytest

from . import hooks, measuring, records
from .link import SETTINGS, Link
from .session import Session


class Worker(Session):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.is_finishing = False
        os.environ["PYTEST_XDIST_WORKER"] = SETTINGS["name"]
        os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(SETTINGS["slots"])
        os.environ["PYTEST_XDIST_TESTRUNUID"] = SETTINGS["run"]

    def before_conftests(self, config: Any) -> None:
        # Python and pytest have loaded beside the controller. The project's code must wait.
        while not os.path.exists(SETTINGS["inputs"]):
            time.sleep(0.005)
        inputs, self.keeps_every_phase = ast.literal_eval(records.read_whole(SETTINGS["inputs"]))
        config.workeroutput = {}
        config.workerinput = {
            **inputs.get(SETTINGS["name"], next(iter(inputs.values()))),
            "workerid": SETTINGS["name"],
            # With these, pytest-cov only saves its data.
            "cov_master_host": socket.gethostname(),
            "cov_master_topdir": os.getcwd(),
        }
        super().before_conftests(config)

    def adjust(self, config: pytest.Config) -> None:
        super().adjust(config)
        config.option.log_file_mode, config.option.benchmark_only = "a", False

    def begin(self, session: pytest.Session) -> None:
        measuring.restore_variable()
        super().begin(session)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.keeps_every_phase |= bool(hooks.own(session.config))
        # Otherwise nothing reads what the terminal reporter counts here, and that takes time.
        reporter = session.config.pluginmanager.get_plugin("terminalreporter")
        for hook in hooks.of(session.config, hooks.LOGGING):
            if hook.plugin is reporter and not self.keeps_every_phase:
                hook.function = lambda *_: None

    def finish(self, session: pytest.Session, evidence: list[str]) -> None:
        self.is_finishing = True
        for path in evidence:
            for record in records.Reader().news(path):
                if "id" in record:
                    records.log(
                        session.config.hook, record, records.unpacked(session.config, record)
                    )
        # Those have been reported. An exit code of 1 now means that something else has failed.
        session.testsfailed = max(0, session.testsfailed - self.failures)

    def ends_with(self, code: int) -> None:
        if self.is_finishing and isinstance(code, int):
            self.link.say("expected", code)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self, config: Any) -> None:
        self.evidence.add({"worker": SETTINGS["name"], "output": repr(config.workeroutput)})
