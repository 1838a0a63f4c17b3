"""The test databases of one slot.

Django runs every `TestCase` first, because other tests may commit, and a `TransactionTestCase`
even flushes what migrations have stored. A slot gets its tests in any order, and each is to find
the databases as it would in Django's. So the slot keeps a copy of each database before the first
test that may change it. It goes back to that for an early test, and flushes for a late one.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import zlib
from pathlib import Path
from typing import Any, Iterable

from django.apps import apps
from django.db import Error, connections
from django.db.backends.base.creation import BaseDatabaseCreation
from django.db.backends.utils import truncate_name
from django.test import SimpleTestCase, TestCase, TransactionTestCase

from .copies import COPIES
from .link import SETTINGS

# PostgreSQL cuts a name at 63 bytes, and the suffixes must survive.
LONGEST_NAME = 38


def name_for_slot(connection: Any, name: str) -> str | None:
    """The slot's own name for a test database, if it needs one."""
    suffix = f"_slot{SETTINGS['slot']}"
    if not SETTINGS["is_in_place"]:
        # The runs on a lab may share a server, but an agent serves only one of them.
        agent = zlib.crc32(os.fsencode(os.environ.get("TESTRIG_AGENT_NAME", "")))
        suffix = f"_{agent:08x}_slot{SETTINGS['slot'] - SETTINGS['first_slot']}"
    if connection.vendor == "sqlite":
        stem, extension = os.path.splitext(name)
        return None if connection.creation.is_in_memory_db(name) else stem + suffix + extension
    return f"{truncate_name(name, LONGEST_NAME)}{suffix}"


def aliases_of(test: Any) -> set[str]:
    aliases = getattr(test, "databases", None) or ()
    return set(connections if aliases == "__all__" else aliases)


def flushes(test: Any) -> bool:
    if not isinstance(test, TransactionTestCase) or isinstance(test, TestCase):
        return False
    parts = (type(test), getattr(test, test._testMethodName))
    return not any(getattr(part, "__unittest_skip__", False) for part in parts)


def flush_as(test: Any) -> None:
    """Does to the databases what the end of this test does."""
    if test.available_apps is not None:
        apps.set_available_apps(test.available_apps)
    try:
        test._fixture_teardown()
    finally:
        if test.available_apps is not None:
            apps.unset_available_apps()


class Databases:
    def __init__(self, runner: Any) -> None:
        self.runner = runner
        # The connections whose databases are this slot's to replace.
        self.own: list[Any] = []
        # `None` until copies have been tried. There may be fewer than databases.
        self.copies: list[Any] | None = None
        self.is_shared = self.needs_copies = self.has_begun = False
        # Each test's place in Django's order, by its `id`, and those that may flush.
        self.places: dict[int, int] = {}
        self.flushers: list[Any] = []
        # What has happened since the databases were clean. The file tells the slot's next process.
        self.flushed: set[str] = set()
        self.is_changed = False
        self.marker = Path(SETTINGS["plugin"], f"changed-{SETTINGS['slot']}")
        creation_class: Any = BaseDatabaseCreation
        create = creation_class.create_test_db

        def create_own(creation: Any, verbosity: int = 1, *args: Any, **kwargs: Any) -> Any:
            if not (self.has_begun or self.is_shared or args):
                kwargs["keepdb"] = self.claim(creation.connection, kwargs.get("keepdb", False))
                # A process of this slot that has crashed may have left its database behind.
                kwargs["autoclobber"] = True
            return create(creation, verbosity, *args, **kwargs)

        creation_class.create_test_db = create_own

    def claim(self, connection: Any, keeps: bool) -> bool:
        """Gives the slot a database of its own. Returns whether to use one that is there."""
        if connection in self.own:
            return keeps
        self.own.append(connection)
        usual = str(connection.creation._get_test_db_name())
        name = connection.settings_dict["TEST"]["NAME"] = name_for_slot(connection, usual)
        copy = COPIES.get(connection.vendor)
        if keeps and name and copy and copy.clone_if_present(connection, usual, name):
            return True
        return keeps and not self.marker.exists()

    def expect(self, tests: Iterable[Any]) -> str | None:
        """Takes the tests in Django's order. Returns what keeps slots from having databases."""
        used: set[str] = set()
        for place, test in enumerate(tests):
            self.places[id(test)] = place
            used |= aliases_of(test)
            self.needs_copies |= isinstance(test, TransactionTestCase)
            if isinstance(test, TransactionTestCase) and not isinstance(test, TestCase):
                self.flushers.append(test)
        obstacle = self.obstacle([one for one in connections.all() if one.alias in used])
        # With one slot, `--keepdb` means the database that the command has kept before.
        is_alone = SETTINGS["is_in_place"] and SETTINGS["slots"] == 1
        self.is_shared = bool(obstacle or self.runner.keepdb and is_alone)
        return obstacle

    def obstacle(self, used: list[Any]) -> str | None:
        setup = getattr(inspect.unwrap(self.runner.setup_databases), "__code__", None)
        names = " ".join(setup.co_names) if setup else "setup_databases"
        if used and "setup_databases" not in names and "create_test_db" not in names:
            return "a test runner that sets up its own databases"
        for connection in used:
            settings = connection.settings_dict
            # Its test database is a user and tablespaces, whose names cannot be made distinct.
            if connection.vendor == "oracle":
                return "Oracle"
            name = settings["TEST"]["NAME"]
            is_real = name and name == settings["NAME"] and name_for_slot(connection, str(name))
            if is_real and self.runner.keepdb or settings["TEST"]["MIRROR"] == connection.alias:
                return f"testing in the database `{connection.alias}` itself"
        return None

    def flushers_before(self, test: Any) -> dict[str, Any]:
        """For each database that Django has flushed when it comes to `test`, who did so first."""
        firsts: dict[str, Any] = {}
        for other in self.flushers:
            if self.places[id(other)] >= self.places.get(id(test), 0):
                break
            if aliases_of(other) - set(firsts) and flushes(other):
                firsts = {**dict.fromkeys(aliases_of(other), other), **firsts}
        return firsts

    def prepare(self, test: Any) -> bool:
        """Returns whether the databases are as this test expects them."""
        self.has_begun = True
        uses_none = isinstance(test, SimpleTestCase) and not test.databases
        if uses_none or not self.own or not self.needs_copies:
            return True
        flushers = self.flushers_before(test)
        if isinstance(test, TestCase) and not flushers:
            return self.restore()
        if self.flushed - set(flushers) and not self.restore():
            return False
        self.change()
        for alias, other in flushers.items():
            if alias not in self.flushed:
                flush_as(other)
                self.flushed |= aliases_of(other)
        if flushes(test):
            self.flushed |= aliases_of(test)
        return True

    def change(self) -> None:
        if self.copies is None:
            self.copies = []
            with contextlib.suppress(Error, KeyError):
                for connection in self.own:
                    self.copies.append(COPIES[connection.vendor](connection))
        # A test may have put a fake file system in place.
        if not self.is_changed:
            with contextlib.suppress(OSError):
                self.marker.touch()
        self.is_changed = True

    def restore(self) -> bool:
        if self.is_changed and len(self.copies or []) == len(self.own):
            with contextlib.suppress(Error):
                for copy in self.copies or []:
                    copy.restore()
                # A flush gives the content types new keys.
                models = sys.modules.get("django.contrib.contenttypes.models")
                if models:
                    models.ContentType.objects.clear_cache()
                self.is_changed, self.flushed = False, set()
                self.marker.unlink(missing_ok=True)
        return not self.is_changed

    def end(self) -> None:
        """The next process of this slot is to find a clean database, or none."""
        if self.runner.keepdb and not self.restore():
            self.runner.keepdb = False
        for copy in self.copies or []:
            copy.remove()
