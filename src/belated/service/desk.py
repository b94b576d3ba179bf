"""Where requests reach the monitor: each is written to the journal first, and those that come together share a sync."""

import asyncio
import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from belated.errors import InputError
from belated.live.journal import Journal
from belated.live.monitor import Monitor
from belated.live.requests import Request, perform_all
from belated.live.storage import store

# A batch is closed once so many turns of the loop have brought no request, or at this age in seconds.
_QUIET_TURNS = 8
_LONGEST_GATHERING = 0.003

_log = logging.getLogger("belated")


class _Waiting(NamedTuple):
    request: Request
    body: bytes
    answer: asyncio.Future[Any]


class Desk:
    """The one writer of a served state. It lives on the event loop, so no answer tells of more than the disk holds.

    Attributes:
        unfolded_bytes: Of the requests since the latest fold began.
        failure: Why the latest write to the journal failed; None if it did not.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.monitor = Monitor.load(path)
        self.journal = Journal(path)
        self.unfolded_bytes = 0
        self.failure: str | None = None
        self._waiting: list[_Waiting] = []
        self._sync_thread = ThreadPoolExecutor(1)
        self._quiet_turns = 0
        self._is_busy = False  # a lone client is never kept waiting

    def submit(self, request: Request, body: bytes) -> asyncio.Future[Any]:
        """The answer, once the request is on the disk and done. An `OSError` or `InputError` changed nothing."""
        loop = asyncio.get_running_loop()
        self._quiet_turns = 0
        if not self._waiting:
            loop.call_soon(self._gather, time.perf_counter())
        answer = loop.create_future()
        self._waiting.append(_Waiting(request, body, answer))
        return answer

    def close(self) -> None:
        """Fold what is left, so that the state is one file again."""
        self._sync_thread.shutdown()
        self.journal.close()
        store(self.monitor.as_state(), self.path)

    def _gather(self, since: float) -> None:
        """Let the loop read on while requests keep coming, since a sync costs as much for one as for many."""
        self._quiet_turns += 1
        if self._is_busy and self._quiet_turns <= _QUIET_TURNS and time.perf_counter() - since < _LONGEST_GATHERING:
            asyncio.get_running_loop().call_soon(self._gather, since)
        else:
            self._take_waiting()

    def _take_waiting(self) -> None:
        batch = self._waiting
        self._is_busy = len(batch) > 1
        self._waiting = []
        try:
            positions = self.journal.append((each.request.action, each.body, each.request.time) for each in batch)
        except OSError as error:
            if self.failure is None:
                _log.error("%s: %s.", error.strerror, error.filename)
            self.failure = error.strerror
            for each in batch:
                _settle(each.answer, error)
            return
        self.failure = None
        self.unfolded_bytes += sum(len(each.body) for each in batch)
        with self._syncing():
            outcomes = self._perform([each.request for each in batch], positions)
        for each, outcome in zip(batch, outcomes, strict=True):
            _settle(each.answer, outcome)

    @contextmanager
    def _syncing(self) -> Iterator[None]:
        """Sync the journal on another thread meanwhile, and wait for that at the end."""
        has_begun: SimpleQueue[None] = SimpleQueue()

        def sync() -> None:
            has_begun.put(None)
            self.journal.sync()

        synced = self._sync_thread.submit(sync)
        has_begun.get()  # or this thread would keep Python's lock, and the other could not start
        yield
        if error := synced.exception():
            # The system may have dropped what it could not write, and a later sync would not say so.
            raise SystemExit(f"The service can't go on, as its journal could not be synced: {error}") from error

    def _perform(self, requests: list[Request], positions: range) -> list[object]:
        """Each request's answer or error. One that gets an error is struck from the journal."""
        outcomes: list[object] = []
        try:
            for outcome in perform_all(self.monitor, requests):
                outcomes.append(outcome)
        except Exception as error:
            undone = positions[len(outcomes) :]
            self._recover(undone)
            outcomes += [error] * len(undone)
        refused = [positions[index] for index, outcome in enumerate(outcomes) if isinstance(outcome, InputError)]
        if refused:
            with suppress(OSError):  # they would only be refused again
                self.journal.strike(refused)
        return outcomes

    def _recover(self, positions: range) -> None:
        """A request that fails for no fault of its input may have been half done, so go back to before it."""
        try:
            self.journal.strike(list(positions))
            self.monitor = Monitor.load(self.path)
        except Exception as error:
            raise SystemExit(f"The service can't go on: {error}") from error


def _settle(answer: asyncio.Future[Any], outcome: object) -> None:
    if answer.cancelled():
        return
    if isinstance(outcome, Exception):
        answer.set_exception(outcome)
    else:
        answer.set_result(outcome)
