"""Deploys the shop into the working folder, and serves it with the server of `runserver`.

It writes the fresh database to `seed`, prints its port and its clock, and ends with its input.
"""

import os
import shutil
import sys
import time
from pathlib import Path
from threading import Thread

import django
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.db import connection
from shop import planted


class Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True


def deploy_style_sheet() -> None:
    name = "static/admin/css/base.css"
    style = (Path(django.__file__).parent / "contrib/admin" / name).read_text("utf-8")
    if planted("static-file"):
        style = style.replace("--error-fg: #ba2121", "--error-fg: #ffffff")
    Path(name).parent.mkdir(parents=True)
    Path(name).write_text(style, "utf-8")


def make_database() -> None:
    # Models can be imported only after `django.setup`.
    from shop import seed

    # Migrating is slow, so only the first server does it. That one has no regression.
    migrated = Path(__file__).with_name("migrated.sqlite3")
    if not migrated.exists():
        call_command("migrate", run_syncdb=True, verbosity=0)
        seed.fill()
        shutil.copy("data", migrated)
    connection.close()
    shutil.copy(migrated, "data")
    seed.plant()
    connection.close()
    shutil.copy("data", "seed")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    deploy_style_sheet()
    django.setup()
    make_database()
    server = ThreadedWSGIServer(("127.0.0.1", 0), Handler)
    server.set_app(StaticFilesHandler(WSGIHandler()))
    print(server.server_port, int(time.time()), flush=True)
    Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


if __name__ == "__main__":
    main()
