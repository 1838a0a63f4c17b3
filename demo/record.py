"""Records the demo as the animated picture of the README. It needs tmux.

python3 demo/record.py target/release/testrig docs/dashboard.svg
"""

from __future__ import annotations

import html
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

COLUMNS, ROWS = 132, 38
WIDTH, HEIGHT = 8, 17
INK, PAPER = "#d8dee9", "#14171c"
BASIC = ["#000", "#d44", "#3b6", "#cb3", "#47d", "#b5c", "#3ab", "#ccc"]
BRIGHT = ["#5b6270", "#f66", "#5e8", "#fe5", "#6af", "#e7f", "#5de", "#fff"]
SECONDS_PER_FRAME = 2.2

# Each scene has its keys, the text that shows when it is ready, and a caption.
SCENES = [
    ("", "12s of", "A load, a suite, a replay and a model, on eight workers"),
    ("4", "overdue", "4: the tests, with failures by cause and one that hangs"),
    ("g", "printer", "What the hanging test has printed so far"),
    ("5", "by cause", "5: what a replay has found, by cause and by endpoint"),
    ("6", "map", "6: a model's coverage, and its failing path"),
    ("2", "fleet", "2: the fleet"),
    ("3", "28s of", "3: latency has jumped"),
    ("w", "slower than usual:", "w: which step, which agent, and what else happened"),
    ("v", "histogram", "v: the heat map and the histogram"),
    (":", "actions", ": finds any action"),
]


@dataclass(frozen=True)
class Style:
    colour: str = INK
    bold: bool = False
    dim: bool = False
    reverse: bool = False


def colour(index: int) -> str:
    """A colour of xterm's palette."""
    if index < 16:
        return (BASIC + BRIGHT)[index]
    if index >= 232:
        return "#" + f"{8 + 10 * (index - 232):02x}" * 3
    steps = [(index - 16) // size % 6 for size in (36, 6, 1)]
    return "#" + "".join(f"{step and 55 + 40 * step:02x}" for step in steps)


def restyled(style: Style, codes: list[int]) -> Style:
    while codes:
        code = codes.pop(0)
        if code == 38:
            style, codes = replace(style, colour=colour(codes[1])), codes[2:]
        elif code // 10 in (3, 9):
            palette = BASIC if code < 90 else BRIGHT
            style = replace(style, colour=[*palette, INK, INK][code % 10])
        elif code:
            style = Style(
                style.colour,
                style.bold or code == 1,
                style.dim or code == 2,
                style.reverse or code == 7,
            )
        else:
            style = Style()
    return style


def drawn(text: str, column: int, row: int, style: Style) -> Iterator[str]:
    x, y = column * WIDTH, row * HEIGHT
    if style.reverse:
        size = f'width="{len(text) * WIDTH}" height="{HEIGHT}"'
        yield f'<rect x="{x}" y="{y}" {size} fill="{style.colour}"/>'
    fill = PAPER if style.reverse else style.colour
    classes = "b" * style.bold + " d" * style.dim
    # Fonts disagree on the width of braille, so each word is given its own.
    for word in re.finditer(r"[⠁-⣿]+|[^\s⠀-⣿]+(?: [^\s⠀-⣿]+)*", text):
        place = f'x="{x + word.start() * WIDTH}" y="{y + 13}"'
        look = f'textLength="{len(word[0]) * WIDTH}" fill="{fill}"'
        look += f' class="{classes.strip()}"' if classes else ""
        yield f"<text {place} {look}>{html.escape(word[0])}</text>"


def frame(screen: str, caption: str) -> Iterator[str]:
    style = Style()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for index, part in enumerate(re.split(r"\x1b\[([\d;]*)m", line)):
            if index % 2:
                style = restyled(style, [int(code or 0) for code in part.split(";")])
            else:
                yield from drawn(part, column, row, style)
                column += len(part)
    yield from drawn(caption.center(COLUMNS), 0, ROWS, Style(bold=True, reverse=True))


def picture(frames: list[str]) -> str:
    length, share = len(frames) * SECONDS_PER_FRAME, 100 / len(frames)
    size = f"0 0 {COLUMNS * WIDTH} {(ROWS + 1) * HEIGHT}"
    groups = (
        f'<g style="animation-delay:{number * SECONDS_PER_FRAME:.1f}s">{body}</g>\n'
        for number, body in enumerate(frames)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}"><style>'
        'text{font:13.3px "DejaVu Sans Mono",Menlo,Consolas,monospace}'
        ".b{font-weight:bold}.d{opacity:.6}"
        f"g{{visibility:hidden;animation:show {length:.1f}s step-end infinite}}"
        f"@keyframes show{{0%{{visibility:visible}}{share:.2f}%{{visibility:hidden}}}}"
        f'</style><rect width="100%" height="100%" fill="{PAPER}"/>\n'
        f"{''.join(groups)}</svg>\n"
    )


def record(binary: Path, home: str) -> Iterator[str]:
    def tmux(*words: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{home}/tmux", *words]
        return subprocess.check_output(command, encoding="utf-8")

    size = ["-x", str(COLUMNS), "-y", str(ROWS)]
    tmux("new-session", "-d", *size, "-e", f"TESTRIG_HOME={home}", str(binary), "demo")
    try:
        for keys, ready, caption in SCENES:
            tmux("send-keys", "-l", keys)
            deadline = time.monotonic() + 60
            while ready not in tmux("capture-pane", "-p"):
                if time.monotonic() > deadline:
                    sys.exit(f"the demo never showed `{ready}`")
                time.sleep(0.1)
            # A tab fetches some of what it shows once it is open.
            time.sleep(1)
            yield "".join(frame(tmux("capture-pane", "-p", "-e", "-N"), caption))
    finally:
        tmux("kill-server")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        frames = list(record(Path(sys.argv[1]).resolve(), home))
    Path(sys.argv[2]).write_text(picture(frames), encoding="utf-8")


if __name__ == "__main__":
    main()
