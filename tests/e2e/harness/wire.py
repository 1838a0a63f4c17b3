"""Relays packets between two TUN devices, `wire` and `far`. Not every kernel has netem.

Its argument is a JSON file that may change at any time, with `delay` in seconds each way, `loss`
from 0 to 1, and `budget`: for "wire" or "far", the bytes from there after which all are dropped.
"""

from __future__ import annotations

import collections
import fcntl
import json
import os
import pathlib
import random
import select
import struct
import sys
import time

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def device(name: str) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
    return descriptor


names = {device(name): name for name in ("wire", "far")}
print("ready", flush=True)
chance = random.Random(1)
sent: collections.Counter[str] = collections.Counter()
queue: collections.deque[tuple[float, int, bytes]] = collections.deque()
while True:
    wait = max(0, queue[0][0] - time.monotonic()) if queue else None
    for source in select.select(list(names), [], [], wait)[0]:
        packet, name = os.read(source, 65536), names[source]
        settings = json.loads(pathlib.Path(sys.argv[1]).read_text())
        sent[name] += len(packet)
        is_cut = sent[name] > settings.get("budget", {}).get(name, sent[name])
        if not is_cut and chance.random() >= settings.get("loss", 0):
            queue.append((time.monotonic() + settings.get("delay", 0), sum(names) - source, packet))
    while queue and queue[0][0] <= time.monotonic():
        try:
            os.write(*queue.popleft()[1:])
        except OSError:  # That end is not up yet.
            pass
