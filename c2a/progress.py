"""Progress with the time left: a live bar on a terminal, a line now and then in logs."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

import rich.console
import rich.progress

SECONDS_BETWEEN_LINES = 10
log = logging.getLogger("c2a")


def track[Item](items: Iterable[Item], title: str, total: int, start: int = 0) -> Iterator[Item]:
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        # Not rich.progress.track, which forgets the start when it ends.
        with rich.progress.Progress(console=rich.console.Console(stderr=True)) as bars:
            bar = bars.add_task(title, total=total, completed=start)
            for item in items:
                yield item
                bars.advance(bar)
        return
    began, due = time.monotonic(), 1.0
    for done, item in enumerate(items, start + 1):
        yield item
        elapsed = time.monotonic() - began
        if elapsed >= due or done == total:
            due = elapsed + SECONDS_BETWEEN_LINES
            left = timedelta(seconds=round(elapsed / (done - start) * (total - done)))
            log.info(f"{title} [{'#' * (20 * done // total):-<20}] {done}/{total}, {left} left")
