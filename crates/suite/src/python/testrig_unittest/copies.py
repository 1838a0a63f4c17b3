"""Copies of a test database, for the engines that make them cheaply."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from django.db import connections


class SqliteCopy:
    def __init__(self, connection: Any) -> None:
        self.connection, self.copy = connection, connection.Database.connect(":memory:")
        connection.ensure_connection()
        connection.connection.backup(self.copy)

    def restore(self) -> None:
        self.connection.ensure_connection()
        self.copy.backup(self.connection.connection)

    def remove(self) -> None:
        self.copy.close()

    @staticmethod
    def clone_if_present(connection: Any, source: str, target: str) -> bool:
        if not os.path.exists(source):
            return False
        with contextlib.closing(connection.Database.connect(source)) as old:
            with contextlib.closing(connection.Database.connect(target)) as new:
                old.backup(new)
        return True


class PostgresCopy:
    def __init__(self, connection: Any) -> None:
        self.connection, self.name = connection, connection.settings_dict["NAME"]
        self.copy = f"{self.name}_clean"
        replace(connection, self.copy, self.name)

    def restore(self) -> None:
        replace(self.connection, self.name, self.copy)

    def remove(self) -> None:
        replace(self.connection, self.copy, None)

    @staticmethod
    def clone_if_present(connection: Any, source: str, target: str) -> bool:
        with connection._nodb_cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_database WHERE datname = %s", [source])
            if not cursor.fetchone():
                return False
        replace(connection, target, source)
        return True


def replace(connection: Any, name: str, template: str | None) -> None:
    # Nobody may be connected to either database, not even a mirror.
    for other in connections.all():
        other.close()
        getattr(other, "close_pool", lambda: None)()
    quoted = connection.ops.quote_name
    with connection._nodb_cursor() as cursor:
        cursor.execute(f"DROP DATABASE IF EXISTS {quoted(name)}")
        if template:
            cursor.execute(f"CREATE DATABASE {quoted(name)} TEMPLATE {quoted(template)}")


COPIES: dict[str, Any] = {"sqlite": SqliteCopy, "postgresql": PostgresCopy}
