"""Carries out the steps of model.json: an edge does something, and a vertex checks it.

It reads a step from each line of its input, and writes one line to answer it.
Each walk has a process of its own.
"""

import json
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any


@dataclass
class Door:
    """It stands in for your application. A real one is at os.environ["TESTRIG_TARGET"]."""

    is_open: bool = False
    knocks: int = 0


door = Door()


def perform(name: str, data: dict[str, Any]) -> None:
    """`data` holds the model's variables. Any exception fails the step."""
    if name in ("launchApplication", "abortAUT", "e_Arrive"):
        pass
    elif name == "e_Knock":
        door.knocks += 1
    elif name == "e_Open":
        door.is_open = door.knocks > 0
    elif name == "e_Close":
        door.is_open, door.knocks = False, 0
    elif name == "v_Shut":
        assert not door.is_open, "the door is open"
        assert door.knocks == data["knocks"], f"the door has heard {door.knocks} knocks"
    elif name == "v_Open":
        assert door.is_open, "the door is shut"
    else:
        raise NotImplementedError(f"executor.py has no step named {name}")


for line in sys.stdin:
    step = json.loads(line)
    answer = {"status": "pass"}
    try:
        # Standard output is for answers alone, so what a step prints goes to the log.
        with redirect_stdout(sys.stderr):
            perform(step["name"], step["data"])
    except Exception as error:
        traceback.print_exc()
        answer = {"status": "fail", "result": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)
