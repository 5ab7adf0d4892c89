"""A line that shows how far a sweep is."""

import sys
import time

# A sweep shorter than this shows nothing, and a longer one is redrawn no more often.
QUIET_S = 0.5


def is_watched() -> bool:
    """Whether standard error goes to a terminal or a notebook."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class ProgressLine:
    def __init__(self) -> None:
        self.started = self.drawn = time.monotonic()
        self.width = 0

    def __call__(self, done: int, planned: int) -> None:
        now = time.monotonic()
        if now - self.drawn >= QUIET_S:
            left = f", {(now - self.started) * (planned - done) / done:.0f} s left" if done else ""
            self._draw(f"{done:,}/{planned:,} points{left}")
            self.drawn = now

    def clear(self) -> None:
        if self.width:
            self._draw("")

    def _draw(self, text: str) -> None:
        print(text.ljust(self.width), end="\r", file=sys.stderr, flush=True)
        self.width = len(text)
