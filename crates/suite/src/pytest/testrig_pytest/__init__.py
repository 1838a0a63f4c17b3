"""The pytest plugin of testrig, which is to pytest what xdist is.

A controller runs the configure and start hooks, takes in every report, and runs the finish hooks.
Workers collect as usual, and run the tests that they are told to. A controller can run tests too,
and is then a plain pytest.

The plugin is loaded through PYTEST_PLUGINS, before pytest captures any stream. It must work with
whatever Python and pytest a project has, so it uses nothing newer than Python 3.8 and pytest 7.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import pytest

from . import link


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # A pytest that a conftest starts has our variables, but is none of our business.
    if link.is_ours():
        from .controller import Controller
        from .options import stand_in_for_xdist
        from .worker import Worker

        stand_in_for_xdist(parser, pluginmanager)
        line = link.Link()
        pluginmanager.register(Controller(line) if link.SETTINGS["leads"] else Worker(line))
