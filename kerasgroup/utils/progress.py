"""Progress bars that suit both a terminal and a log file."""

import os
import sys
from typing import Any

from tqdm import tqdm


def bar(description: str, total: int | None, unit: str, **options: Any) -> tqdm:
    """Shows progress and time left, once the work has lasted a second."""
    interval = 0.25 if sys.stderr.isatty() else 15
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        mininterval=interval,
        maxinterval=2 * interval,
        delay=1,
        disable=bool(os.environ.get("TQDM_DISABLE")),
        **options,
    )


def say(*lines: str) -> None:
    """Prints what is no result: on the standard error stream, as the bars are."""
    for line in lines:
        print(line, file=sys.stderr)
