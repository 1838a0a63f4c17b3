"""Servers of other people's making: websockets, grpcio, and Starlette's streams.

Usage: servers.py FOLDER. It writes `urls.json`, `authority.pem` and `shop.protoset` in FOLDER.
"""

import asyncio
import itertools
import json
import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import grpc
import uvicorn
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_tools import protoc
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Route
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

FOLDER, PROTO = Path(sys.argv[1]), Path(__file__).parent / "proto"
sys.path.append(str(PROTO))
grpc.protos("parts/colour.proto")
messages, services = grpc.protos_and_services("shop.proto")


def counted(count):
    return itertools.count() if count < 0 else range(count)


def admit(connection, request):
    if request.path == "/forbidden":
        return connection.respond(403, "no entry")


def set_cookie(connection, request, response):
    response.headers["Set-Cookie"] = "seen=yes"


async def converse(peer):
    """Echoes each message. The query says what else to do."""
    query = dict(parse_qsl(urlsplit(peer.request.path).query, keep_blank_values=True))
    try:
        if "headers" in query:
            told = {**peer.request.headers, "sec-websocket-key": "", "host": ""}
            await peer.send(json.dumps(told, sort_keys=True))
        if "ping" in query:
            await (await peer.ping())
        if "size" in query:
            await peer.send(["x" * (int(query["size"]) // 2)] * 2)
        for number in counted(int(query.get("push", 0))):
            await peer.send(str(number))
            await asyncio.sleep(float(query.get("pause", 0)))
        if "deaf" in query:
            peer.transport.pause_reading()
            await asyncio.Future()
        for _ in counted(int(query.get("after", -1))):
            message = await peer.recv()
            if "mute" not in query:
                await peer.send(message)
        if "close" in query:
            await peer.close(int(query["close"]), "bye")
        else:
            await asyncio.sleep(0.05)
            peer.transport.abort()
    except ConnectionClosed:
        pass


class Shop(services.ShopServicer):
    async def Echo(self, item, context):
        own = [pair for pair in context.invocation_metadata() if pair[0].startswith("x-")]
        await context.send_initial_metadata(own)
        context.set_trailing_metadata([("x-end", "yes")])
        return item

    async def Get(self, order, context):
        await asyncio.sleep(order.pause)
        await self.end(order, context)
        return messages.Item(item_name="x" * order.size, count=order.count)

    async def List(self, order, context):
        for number in counted(order.count):
            await asyncio.sleep(order.pause)
            yield messages.Item(item_name="x" * order.size, count=number)
        await self.end(order, context)

    async def Sum(self, items, context):
        return messages.Item(count=sum([item.count async for item in items]))

    async def Chat(self, items, context):
        async for item in items:
            yield item

    async def Shout(self, text, context):
        return type(text)(value=text.value.upper())

    async def end(self, order, context):
        for code in grpc.StatusCode:
            if order.status and code.value[0] == order.status:
                await context.abort(code, "no kettle, 100% sold out: é")


async def events(request):
    query, body = request.query_params, await request.body()

    async def each():
        await asyncio.sleep(float(query.get("delay", 0)))
        for number in counted(int(query.get("count", 3))):
            data = {"number": number, "sent": body.decode(), "pad": "x" * int(query.get("size", 0))}
            yield f": alive\n\nid: {number}\nevent: tick\ndata: {json.dumps(data)}\n\n"
            await asyncio.sleep(float(query.get("pause", 0)))
        yield query.get("last", "")
        if "cut" in query:
            raise ConnectionError
        if "hang" in query:
            await asyncio.Future()
        while "idle" in query:
            yield ": alive\n\n"
            await asyncio.sleep(0.05)

    return StreamingResponse(each(), media_type="text/event-stream")


async def plain(request):
    return JSONResponse(dict(request.path_params), int(request.query_params.get("status", 200)))


async def moved(request):
    return RedirectResponse("/events")


async def start_grpc(credentials=None, reflects=True, **options):
    server = grpc.aio.server(**options)
    services.add_ShopServicer_to_server(Shop(), server)
    health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
    if reflects:
        reflection.enable_server_reflection(["shop.Shop", reflection.SERVICE_NAME], server)
    address = "127.0.0.1:0"
    port = (
        server.add_secure_port(address, credentials)
        if credentials
        else server.add_insecure_port(address)
    )
    await server.start()
    RUNNING.append(server)
    return f"127.0.0.1:{port}"


async def start_websockets(**options):
    server = await serve(
        converse,
        "127.0.0.1",
        0,
        process_request=admit,
        process_response=set_cookie,
        select_subprotocol=lambda _, offered: offered[-1] if offered else None,
        max_size=None,
        **options,
    )
    return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


def certify():
    def request(name, more):
        line = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        )
        line += f" -keyout {name}.key -out {name}.pem {more}"
        subprocess.run(line.split(), cwd=FOLDER, check=True, capture_output=True)

    request("authority", "")
    names = "-addext subjectAltName=IP:127.0.0.1,DNS:shop.test -addext basicConstraints=CA:FALSE"
    request("server", f"-CA authority.pem -CAkey authority.key {names}")
    return FOLDER / "server.pem", FOLDER / "server.key"


async def main():
    (chain, key), tls = certify(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain, key)
    standard = Path(protoc.__file__).parent / "_proto"
    protoc.main(
        [
            "",
            f"-I{PROTO}",
            f"-I{standard}",
            "--include_imports",
            f"-o{FOLDER}/shop.protoset",
            "shop.proto",
        ]
    )
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    urls = {
        "WS": f"ws://{await start_websockets()}",
        "WSS": f"wss://{await start_websockets(ssl=tls)}",
        "GRPC": await start_grpc(),
        "GRPCS": await start_grpc(
            grpc.ssl_server_credentials([(key.read_bytes(), chain.read_bytes())])
        ),
        "GZIP": await start_grpc(reflects=False, compression=grpc.Compression.Gzip),
        "SSE": f"http://127.0.0.1:{listener.getsockname()[1]}",
    }
    (FOLDER / "urls.new").write_text(json.dumps(urls))
    os.rename(FOLDER / "urls.new", FOLDER / "urls.json")
    routes = [
        Route("/events", events, methods=["GET", "POST"]),
        Route("/moved", moved),
        Route("/plain/{word}", plain),
    ]
    config = uvicorn.Config(Starlette(routes=routes), log_level="critical", ws="none")
    await uvicorn.Server(config).serve([listener])


RUNNING = []
asyncio.run(main())
