"""From pytest's reports to one outcome for a test. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from typing import Any

from .link import text

# testrig shortens output further, and says so. This only bounds what is sent to it.
LONGEST_OUTPUT = 4 << 20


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


def standing(reports: list[Any]) -> list[Any]:
    """Without the subtests that failed in a try which a plugin has since repeated."""
    last = max((at for at, one in enumerate(reports) if one.outcome == "rerun"), default=0)
    return [one for at, one in enumerate(reports) if at >= last or not one.failed]


def judge(reports: list[Any], made: list[Any]) -> dict[str, Any]:
    """One verdict for a test's setup, call, subtests and teardown, or for a collector.

    A plugin that repeats a test logs only some of the reports that were `made`.
    """
    own = [report for report in reports if not hasattr(report, "context")]
    seconds = sum(getattr(report, "duration", 0.0) for report in own)
    failed = [report for report in reports if report.failed]
    if failed:
        return verdict("failed", cause(failed[0]), account(failed, reports), seconds)
    for report in own:
        if report.skipped and hasattr(report, "wasxfail"):
            why = f"expected failure: {report.wasxfail}".rstrip(": ")
            return verdict("skipped", why, seconds=seconds)
        if report.skipped:
            why = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            return verdict("skipped", why.replace("Skipped: ", "", 1), seconds=seconds)
    if not any(report.passed and report.when == "call" for report in own):
        return verdict("not_executed", "pytest did not call it")
    repeated = [report for report in made if report.outcome in ("failed", "rerun")]
    if repeated:
        return verdict("flaky", cause(repeated[0]), account(repeated, repeated), seconds)
    return verdict("passed", seconds=seconds)


def account(failed: list[Any], reports: list[Any]) -> str:
    parts = [
        (f"{report.head_line}\n" if hasattr(report, "context") else "") + report.longreprtext
        for report in failed
    ]
    # Each phase's report repeats what the phases before it captured.
    sections = dict.fromkeys(one for report in reports for one in report.sections)
    return "\n".join(parts + [f"--- {title} ---\n{content}" for title, content in sections])


def cause(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = report.longreprtext.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    message = crash.message if crash else (marked or lines or [""])[-1]
    return str(message if report.when == "call" else f"in {report.when}: {message}")
