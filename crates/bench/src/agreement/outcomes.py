"""A pytest plugin that writes the outcome of each test to the file that $OUTCOMES names."""

import json
import os
from typing import Any

# From the best to the worst, by what pytest's own summary counts.
WORDS = {
    "passed": "passed",
    "xpassed": "passed",
    "skipped": "skipped",
    "xfailed": "skipped",
    "error": "failed",
    "failed": "failed",
}


def pytest_terminal_summary(terminalreporter: Any) -> None:
    stats = terminalreporter.stats
    outcomes = {one.nodeid: word for key, word in WORDS.items() for one in stats.get(key, ())}
    with open(os.environ["OUTCOMES"], "w", encoding="utf-8") as file:
        json.dump(outcomes, file)
