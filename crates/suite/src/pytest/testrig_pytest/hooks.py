"""What the hooks of a project and of its plugins need to be shown. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import dis
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

import pytest

LOGGING = ["pytest_runtest_logstart", "pytest_runtest_logreport", "pytest_runtest_logfinish"]
FINISHING = ["pytest_runtestloop", "pytest_sessionfinish", "pytest_terminal_summary"]
FOLLOWING = [*LOGGING, *FINISHING, "pytest_warning_recorded", "pytest_unconfigure"]
# These look only at calls and at failures.
DEAF = {
    "_pytest.cacheprovider",
    "_pytest.logging",
    "_pytest.main",
    "_pytest.runner",
    "_pytest.terminal",
    "pytest_rerunfailures",
    "testrig_pytest.session",
}
# Code that has one of these names knows that it may run in several processes.
AWARE = {"workerinput", "workeroutput", "is_xdist_worker", "PYTEST_XDIST_WORKER"}
PYTESTS_OWN = {"exitstatus", "shouldfail", "shouldstop", "testsfailed"}


def of(config: pytest.Config, names: list[str]) -> list[Any]:
    return [hook for name in names for hook in getattr(config.hook, name).get_hookimpls()]


def module_of(hook: Any) -> str:
    return str(getattr(hook.function, "__module__", ""))


def own(config: pytest.Config, names: list[str] = FOLLOWING) -> list[Any]:
    """Those of the project's own code. Installed plugins are used to xdist."""
    plugins = [plugin for plugin, _ in config.pluginmanager.list_plugin_distinfo()]
    known = {getattr(plugin, "__name__", "").split(".")[0] for plugin in plugins}
    known |= {"_pytest", "testrig_pytest"}
    return [hook for hook in of(config, names) if module_of(hook).split(".")[0] not in known]


def hear_every_phase(config: pytest.Config) -> bool:
    """Whether anything may want the report of a setup or a teardown that has nothing to say."""
    modules = {module_of(hook) for hook in of(config, LOGGING)}
    return getattr(config.option, "durations", None) is not None or bool(modules - DEAF)


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from instructions(inner)


def state_of_tests(hook: Any) -> str | None:
    """The name of something that tests fill in their process, and that this finish hook reads."""
    members = {**getattr(hook.function, "__globals__", {}), **vars(type(hook.plugin))}
    functions = {
        name: inspect.getattr_static(one, "__wrapped__", one) for name, one in members.items()
    }
    steps = {
        name: [step for step in instructions(one.__code__) if isinstance(step.argval, str)]
        for name, one in functions.items()
        if inspect.isfunction(one) and one.__module__ == module_of(hook)
    }
    names = {name: {step.argval for step in own} for name, own in steps.items()}
    if any(used & AWARE for used in names.values()):
        return None

    def reached(starts: set[str]) -> set[str]:
        used = set().union(*(names[name] for name in starts & names.keys()))
        return used if used & names.keys() <= starts else reached(starts | used)

    # The controller calls the other hooks too, and helpers are reached through their callers.
    at_tests = {
        name
        for name in names
        if functions[name] is not members[name]
        or name.startswith(("pytest_runtest_", "pytest_fixture_", "pytest_pyfunc_"))
        and name not in LOGGING
    }
    stores = ("STORE_GLOBAL", "STORE_ATTR")
    stored = {step.argval for own in steps.values() for step in own if step.opname in stores}
    containers = {name for name, one in members.items() if isinstance(one, (dict, list, set))}
    keys = {name for name, one in members.items() if isinstance(one, pytest.StashKey)}
    filled = (stored | containers | keys) & reached(at_tests)
    # One that is empty, and that no other code here fills, is for tests to import.
    others = set().union(*(used for name, used in names.items() if name not in FINISHING))
    filled |= {name for name in containers - others if not members[name]}
    return min(reached({hook.function.__name__}) & filled - PYTESTS_OWN, default=None)


def needing_one_process(config: pytest.Config) -> str | None:
    """A finish hook that, as under xdist, would see only a part of what the tests have gathered."""
    for hook in own(config, FINISHING):
        name = state_of_tests(hook)
        if name:
            return f"{hook.function.__name__}, which reads `{name}`,"
    return None
