"""The other process of a fold: it writes a state and its journal as one draft, and prints the draft's position."""

import os
import sys
from pathlib import Path

from belated.live.monitor import Monitor
from belated.live.saving import save_state
from belated.live.storage import read_stored

_NICENESS = 10
_PRIVATE = 0o077


def main(state: str, draft: str) -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    os.umask(_PRIVATE)
    stored = read_stored(Path(state))
    save_state(Monitor.from_stored(stored).as_state(), Path(draft))
    print(stored.stamp.position)


if __name__ == "__main__":
    main(*sys.argv[1:])
