"""A web app's calls to json-server: customer.py URL PASSWORD [sign-up].

The visit can be repeated, unless it begins with a sign-up.
"""

from __future__ import annotations

import json
import re
import sys
from typing import Any

from client import Answer, Client


def call(app: Client, method: str, url: str, **fields: Any) -> Answer:
    return app.send(method, url, json.dumps(fields), {"Content-Type": "application/json"})


def enter(app: Client, url: str, **fields: str) -> None:
    token = json.loads(call(app, "POST", url, **fields).text)["accessToken"]
    app.headers["Authorization"] = f"Bearer {token}"
    app.get("/me")


def log_out(app: Client) -> None:
    call(app, "POST", "/logout")
    del app.headers["Authorization"]


def sign_up(app: Client, password: str) -> None:
    enter(app, "/register", email="carol@shop.example", password=password, name="Carol")
    app.get("/orders")
    call(app, "POST", "/orders", productId=2, quantity=1, note="My first")
    app.get("/orders")
    log_out(app)
    call(app, "POST", "/register", email="carol@shop.example", password=password, name="Carol")


def browse(app: Client) -> None:
    app.get("/")
    app.get("/app.js")
    first = app.get("/products?_page=1&_limit=5")
    link = re.search(r'<([^>]+)>; rel="next"', first.headers.get("Link", ""))
    if link:
        app.get(link[1])
    for query in ("q=steel", "category=garden", "_sort=price&_order=desc&_limit=6"):
        app.get(f"/products?{query}")
    app.get("/products/4")
    app.get("/products/999")
    app.get("/orders")


def order(app: Client) -> None:
    preflight = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    app.send("OPTIONS", "/orders", None, preflight)
    call(app, "POST", "/orders", productId=999, quantity=0)
    made = call(app, "POST", "/orders", productId=5, quantity=2, note="For <Smith & Sons>")
    app.get(made.headers["Location"])
    kept = f"/orders/{json.loads(made.text)['id']}"
    call(app, "PATCH", kept, quantity=3)
    app.get(kept)
    app.get(f"{kept}/history")
    app.get(f"{kept}/receipt")

    made = call(app, "POST", "/orders", productId=9, quantity=1, note="By mistake")
    mistake = f"/orders/{json.loads(made.text)['id']}"
    app.send("DELETE", mistake)
    app.get(mistake)
    app.get("/orders?_sort=createdAt&_order=desc&_page=1&_limit=10")


def main(origin: str, password: str, start: str = "log-in") -> None:
    headers = {"User-Agent": "Mozilla/5.0", "Accept": "*/*", "Origin": "https://shop.example"}
    app = Client(origin, headers)
    browse(app)
    if start == "sign-up":
        sign_up(app, password)
    call(app, "POST", "/login", email="alcie@shop.example", password=password)
    enter(app, "/login", email="alice@shop.example", password=password)
    app.get("/orders?_expand=product")
    # This one is another customer's.
    app.get("/orders/2")
    order(app)
    log_out(app)
    app.get("/orders")


if __name__ == "__main__":
    main(*sys.argv[1:])
