"""A client of a testrig hub. It needs `pip install websockets`, TESTRIG_HUB and TESTRIG_TOKEN.

python3 client.py '"agents"'      prints the answer to one request
python3 client.py --again 12      submits the plan of run 12 again, and prints the verdict
"""

from __future__ import annotations

import json
import os
import ssl
import sys
from typing import Any

from websockets.sync.client import ClientConnection, connect


def ask(hub: ClientConnection, request: Any) -> dict[str, Any]:
    hub.send(json.dumps(request))
    while "answer" not in (message := json.loads(hub.recv())):
        pass
    answer: dict[str, Any] = message["answer"]
    for trouble in ("refused", "failed"):
        if trouble in answer:
            sys.exit(f"{trouble}: {answer[trouble]}")
    return answer


def run_again(hub: ClientConnection, run: str) -> str:
    plan = ask(hub, {"plan": run})["plan"]
    plan["origin"]["labels"]["again"] = run
    new = ask(hub, {"submit": [plan, {}]})["submitted"]
    ask(hub, "watch")
    while (state := ask(hub, {"run": new})["run"])["state"] != "finished":
        hub.recv()  # The next snapshot.
    return f"run {new} {state['verdict']}"


def main() -> None:
    url = os.environ["TESTRIG_HUB"]
    tls = None
    if url.startswith("wss:"):
        # Only the hub has the key of its own certificate, whatever name it is reached by.
        own = os.environ.get("HUB_CERTIFICATE")
        tls = ssl.create_default_context(cafile=own)
        tls.check_hostname = own is None
    token = {"Authorization": f"Bearer {os.environ['TESTRIG_TOKEN'].strip()}"}
    with connect(f"{url}/client", additional_headers=token, ssl=tls, max_size=64 << 20) as hub:
        if sys.argv[1] == "--again":
            print(run_again(hub, sys.argv[2]))
        else:
            print(json.dumps(ask(hub, json.loads(sys.argv[1]))))


if __name__ == "__main__":
    main()
