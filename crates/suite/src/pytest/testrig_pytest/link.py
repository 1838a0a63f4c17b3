"""What testrig has told this process, and the socket on which they talk. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
import select
import sys
from typing import Any

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
SETTINGS: dict[str, Any] = json.loads(os.environ.get("TESTRIG_PYTEST", "{}"))
# The process that has the socket, and its descriptor. Both outlive an `exec` in a conftest.
OWNER = "TESTRIG_PYTEST_OWNER"


def is_ours() -> bool:
    owner = os.environ.get(OWNER, str(os.getpid()))
    return "TESTRIG_PYTEST" in os.environ and owner.split()[0] == str(os.getpid())


def text(value: object) -> str:
    """Without lone surrogates, which are not Unicode."""
    return str(value).encode("utf-8", "backslashreplace").decode()


def remove_from_variable(name: str, separator: str, unwanted: str) -> None:
    rest = [part for part in os.environ.pop(name, unwanted).split(separator) if part != unwanted]
    if rest:
        os.environ[name] = separator.join(rest)


class Link:
    def __init__(self) -> None:
        self.pid = os.getpid()
        if OWNER not in os.environ:
            descriptor = os.dup(0)
            os.set_inheritable(descriptor, True)
            os.environ[OWNER] = f"{self.pid} {descriptor}"
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), 0)
        self.descriptor = int(os.environ[OWNER].split()[1])
        self.heard = b""
        self.messages = os.fdopen(self.descriptor, "wb", closefd=False)
        self.errors = os.fdopen(os.dup(2), "w", errors="backslashreplace")

    def hide(self) -> None:
        """A program that a test starts must not load this plugin, or read our orders."""
        os.set_inheritable(self.descriptor, False)
        for name in ("TESTRIG_PYTEST", OWNER):
            os.environ.pop(name, None)
        remove_from_variable("PYTHONPATH", os.pathsep, FOLDER)
        remove_from_variable("PYTEST_PLUGINS", ",", "testrig_pytest")
        sys.path[:] = [path for path in sys.path if path != FOLDER]

    def say(self, kind: str, content: Any = None) -> None:
        self.end_if_forked()
        self.messages.write(json.dumps({kind: content}).encode() + b"\n")
        self.messages.flush()

    def end_if_forked(self) -> None:
        """A test that forks may return twice."""
        if os.getpid() != self.pid:
            os._exit(0)

    def has_order(self, seconds: float) -> bool:
        return bool(self.heard or select.select([self.descriptor], [], [], seconds)[0])

    def next_order(self) -> tuple[str, Any]:
        while b"\n" not in self.heard:
            self.heard += os.read(self.descriptor, 1 << 16) or b'{"finish": []}\n'
        line, self.heard = self.heard.split(b"\n", 1)
        order: dict[str, Any] = json.loads(line)
        return order.popitem()
