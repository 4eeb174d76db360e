"""A helper process and its parent, which exchange Python objects through pipes."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple


class Died(NamedTuple):
    """The last message from a child, however it ended."""


class Child:
    """Runs a module as a process. Threads serve the pipes, so the caller never waits for it."""

    def __init__(self, module: str) -> None:
        # One thread each: a pool would spin on cores that the DAW wants.
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads,
            process_group=0,  # Ctrl-C is for its owner. In a new session, Linux would ignore nice.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.received: deque[Any] = deque()
        self._unsent: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        threading.Thread(target=self._write, daemon=True).start()

    def send(self, message: object) -> None:
        self._unsent.put(message)

    def stop(self, patience_s: float = 0.0) -> None:
        """End its input, and kill it unless it exits within `patience_s`."""
        self._unsent.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience_s)
        self._process.kill()

    def last_messages(self) -> list[Any]:
        """Wait until it has ended, and return what it sent that has not been taken."""
        self._reader.join()
        return list(self.received)

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while (message := self._unsent.get()) is not None:
                pickle.dump(message, pipe, 5)  # unlike dumps, this lets go of the GIL as it writes
                pipe.flush()

    def _read(self) -> None:
        with self._process.stdout as pipe:  # type: ignore[union-attr]
            for message in _messages_in(pipe):
                self.received.append(message)
        self.stop(1.0)
        self._process.wait()
        self.received.append(Died())


class Parent:
    """The child's end of the pipes. Any thread may send."""

    def __init__(self) -> None:
        self._pipe, self._sending = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)  # a library that prints must not write into the messages

    def send(self, message: object) -> None:
        content = pickle.dumps(message, 5)
        with self._sending, contextlib.suppress(OSError):  # `messages` ends when the parent has
            self._pipe.write(content)
            self._pipe.flush()

    def messages(self) -> Iterator[Any]:
        return _messages_in(sys.stdin.buffer)


def _messages_in(pipe: Any) -> Iterator[Any]:
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
