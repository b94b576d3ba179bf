"""Folding the journal into the state's file, in another process, so that no request waits for it.

That process only writes a draft. The service alone puts it in place, so a process that outlives a killed
service can do no harm.
"""

import asyncio
import logging
import sys
import time
from pathlib import Path

from belated.io.archive import stated_digest
from belated.io.output import move_into_place, new_draft
from belated.service.desk import Desk

# A journal this long is read again in some seconds.
MOST_ENTRIES = 100_000
MOST_BYTES = 64 << 20
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_AFTER_A_FAILURE = 30

_log = logging.getLogger("belated")


async def keep_folding(desk: Desk, every: float) -> None:
    """Fold whenever the journal is long, or has held something for `every` seconds."""
    empty_at = time.monotonic()
    while True:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        n_entries = desk.journal.position - desk.journal.folded
        if n_entries == 0:
            empty_at = time.monotonic()
        elif n_entries >= MOST_ENTRIES or desk.unfolded_bytes >= MOST_BYTES or time.monotonic() - empty_at >= every:
            try:
                await fold(desk)
            except OSError as error:
                _log.error("The journal could not be folded, and still holds every request: %s", error)
                await asyncio.sleep(_SECONDS_AFTER_A_FAILURE)
            empty_at = time.monotonic()


async def fold(desk: Desk) -> None:
    desk.unfolded_bytes = 0
    draft = new_draft(desk.path)
    least = desk.journal.position  # the entries up to here are done, or struck
    try:
        position = max(await _write_draft(desk.path, draft), least)
        digest = stated_digest(draft)
        desk.journal.announce(digest, position)
        await asyncio.to_thread(move_into_place, draft, desk.path)
        desk.journal.trim(digest, position)
    finally:
        draft.unlink(missing_ok=True)


async def _write_draft(state: Path, draft: Path) -> int:
    """Gives the position that the draft holds."""
    # -P keeps the working folder's files from standing in for modules.
    command = (sys.executable, "-P", "-m", "belated.service.drafting", str(state), str(draft))
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    try:
        output, complaints = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise OSError(complaints.decode(errors="replace").strip().rpartition("\n")[2])
    return int(output)
