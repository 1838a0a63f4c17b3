"""Copies to a file what pytest keeps in memory of a running test. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import pytest


class LiveCopy:
    """The output of a test's earlier phases, and its log. pytest's own files have the rest."""

    def __init__(self, path: str) -> None:
        self.file = open(path, "ab", buffering=0)
        self.is_empty = False

    def attach(self, config: pytest.Config) -> None:
        if config.getoption("capture", None) == "no":
            # A pipe would get nothing until the buffer is full.
            with contextlib.suppress(AttributeError, ValueError):
                stdout: Any = sys.stdout
                stdout.reconfigure(line_buffering=True)
        plugin = config.pluginmanager.get_plugin("logging-plugin")
        handler: Any = getattr(plugin, "report_handler", None)
        if handler is None:
            return
        emit = handler.emit

        def emit_and_copy(record: Any) -> None:
            start = handler.stream.tell()
            emit(record)
            handler.stream.seek(start)
            self.write(handler.stream.read())

        handler.emit = emit_and_copy

    def add_phase(self, report: pytest.TestReport) -> None:
        for title, content in report.sections:
            if title in (f"Captured stdout {report.when}", f"Captured stderr {report.when}"):
                self.write(content)

    def write(self, content: str) -> None:
        self.is_empty = False
        with contextlib.suppress(OSError, ValueError):
            self.file.write(content.encode("utf-8", "backslashreplace"))

    def clear(self) -> None:
        if not self.is_empty:
            self.is_empty = True
            with contextlib.suppress(OSError, ValueError):
                self.file.truncate(0)
