"""Sends all that WebSockets say to the first one that has connected. Usage: relay.py FOLDER."""

import asyncio
import json
import os
import sys
from pathlib import Path

from websockets.asyncio.server import broadcast, serve

FOLDER, PEERS = Path(sys.argv[1]), []


async def relay(peer):
    PEERS.append(peer)
    async for message in peer:
        broadcast(PEERS[:1], message)


async def main():
    server = await serve(relay, "127.0.0.1", 0)
    urls = {"URL": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"}
    (FOLDER / "urls.new").write_text(json.dumps(urls))
    os.rename(FOLDER / "urls.new", FOLDER / "urls.json")
    await server.serve_forever()


asyncio.run(main())
