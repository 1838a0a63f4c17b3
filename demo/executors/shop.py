"""Executes the shop's model, against the shop that `testrig demo --shop 2` starts.

testrig model drive demo/models/shop.json -- python3 demo/executors/shop.py
"""

import json
import os
import sys
import urllib.request
from typing import Any

TARGET = os.environ.get("TESTRIG_TARGET", "http://127.0.0.1:8080")
PAGES = {"v_Home": "/", "v_Offers": "/offers", "v_Product": "/products/1", "v_Help": "/help"}
CHANGES = {
    "e_Add": "add",
    "e_Remove": "remove",
    "e_UseCoupon": "coupon",
    "e_Empty": "empty",
    "e_Pay": "pay",
}

# Each walk has a process of its own, and so starts with no cookies.
browser = urllib.request.build_opener(
    urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
)


def fetch(method: str, path: str) -> bytes:
    with browser.open(urllib.request.Request(TARGET + path, method=method)) as response:
        return bytes(response.read())


def perform(name: str, data: dict[str, Any]) -> None:
    if name in PAGES:
        fetch("GET", PAGES[name])
    elif name in CHANGES:
        fetch("POST", f"/cart/{CHANGES[name]}")
    elif name in ("v_Cart", "v_Checkout"):
        total = json.loads(fetch("GET", "/cart"))["total"]
        assert total == data["total"], f"the total is {total}, and should be {data['total']}"
    elif name == "v_Paid":
        assert json.loads(fetch("GET", "/cart"))["items"] == 0, "the cart is not empty"


for line in sys.stdin:
    step = json.loads(line)
    try:
        perform(step["name"], step["data"])
        answer = {"status": "pass"}
    except (AssertionError, OSError) as error:
        answer = {"status": "fail", "result": str(error)}
    print(json.dumps(answer), flush=True)
