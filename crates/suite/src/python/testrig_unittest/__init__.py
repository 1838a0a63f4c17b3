"""The plugin of testrig for unittest, and for Django's test runner, which is built on it.

The command finds its tests and makes its runner as it always does. When that runner starts the
suite, a `Driver` takes over, and runs the tests that it is told to.

Every Python of the command loads this, a wrapper such as poetry too. So nothing happens until the
framework starts. It uses nothing newer than Python 3.8 and Django 3.2.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from typing import Any, Callable

from . import link as link
from . import measuring


class AfterImport:
    """Calls a function with a module as soon as that has been imported."""

    def __init__(self, name: str, call: Callable[[Any], None]) -> None:
        self.name, self.call, self.is_searching = name, call, False
        if name in sys.modules:
            call(sys.modules[name])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self.name or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_and_call(module: Any) -> None:
                execute(module)
                if module.__name__ == name and self in sys.meta_path:
                    # Another import may be going through the list.
                    sys.meta_path = [other for other in sys.meta_path if other is not self]
                    self.call(module)

            loader.exec_module = execute_and_call
        return spec


def patch_unittest(unittest: Any) -> None:
    create = unittest.TestProgram.__init__

    def create_first(program: Any, *args: Any, **kwargs: Any) -> None:
        from . import unittest_program

        unittest.TestProgram.__init__ = create
        measuring.begin()
        unittest_program.attach(program)
        create(program, *args, **kwargs)

    unittest.TestProgram.__init__ = create_first


def patch_django(_django: Any) -> None:
    from . import django_runner

    measuring.begin()
    AfterImport("django.test.runner", django_runner.patch_runner)
    AfterImport("django.core.management.commands.test", django_runner.patch_command)


def install() -> None:
    framework = os.environ.get(link.FRAMEWORK)
    if framework:
        AfterImport(framework, patch_django if framework == "django" else patch_unittest)
        AfterImport("coverage.cmdline", measuring.patch_command_line)
