"""Runs a child process that exchanges pickled objects with its parent through pipes."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Died(NamedTuple):
    """The last message from a child, however it ended."""


def creation_flags(in_own_group: bool = False) -> int:
    """Return the flags that start a process with no console on Windows, or 0 on other systems."""
    if sys.platform == "win32":
        return subprocess.CREATE_NO_WINDOW | in_own_group * subprocess.CREATE_NEW_PROCESS_GROUP
    return 0


class Child:
    """A Python module run as a child process, whose messages collect in `received`.

    Threads serve the pipes, so the caller never waits for it.
    """

    def __init__(self, module: str) -> None:
        # One thread each: a pool would spin on cores that the DAW wants.
        pools = "OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "VECLIB_MAXIMUM"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {f"{pool}_THREADS": "1" for pool in pools},
            process_group=0,  # Keeps Ctrl-C away. With start_new_session, Linux would ignore nice.
            creationflags=creation_flags(),
        )
        self.received: deque[Any] = deque()
        self._unsent: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read_loop, daemon=True)
        self._reader.start()
        threading.Thread(target=self._write_loop, daemon=True).start()

    def send(self, message: object) -> None:
        """Queue a message for the child, without blocking."""
        self._unsent.put(message)

    def stop(self, timeout_s: float = 0.0) -> None:
        """Close the child's input, and kill it unless it exits within `timeout_s`."""
        self._unsent.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_s)
        self._process.kill()

    def last_messages(self) -> list[Any]:
        """Wait until the child has ended, and return the messages that are still in `received`."""
        self._reader.join()
        return list(self.received)

    def _write_loop(self) -> None:
        """Write queued messages to the child's input until None is queued."""
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while (message := self._unsent.get()) is not None:
                pickle.dump(message, pipe, 5)  # unlike dumps, this releases the GIL as it writes
                pipe.flush()

    def _read_loop(self) -> None:
        """Collect the child's messages until its output ends, then stop it and add `Died`."""
        with self._process.stdout as pipe:  # type: ignore[union-attr]
            for message in _messages_in(pipe):
                self.received.append(message)
        self.stop(1.0)
        self._process.wait()
        self.received.append(Died())


class Parent:
    """A child process's connection to its parent, over standard input and output."""

    def __init__(self) -> None:
        self._pipe, self._send_lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)  # a library that prints must not write into the messages
        # On Windows, torch's libraries hang as they load if another thread is reading stdin.
        self._input = os.fdopen(os.dup(0), "rb")
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        # A logout signals every process at once. The parent then ends this one, when all is saved.
        if sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                signal.signal(number, signal.SIG_IGN)

    def send(self, message: object) -> None:
        """Send a message to the parent, from any thread. A closed pipe is ignored."""
        content = pickle.dumps(message, 5)
        with self._send_lock, contextlib.suppress(OSError):  # `messages` ends if the parent is gone
            self._pipe.write(content)
            self._pipe.flush()

    def messages(self) -> Iterator[Any]:
        """Yield the parent's messages, blocking for each, until it closes the pipe."""
        return _messages_in(self._input)


def _messages_in(pipe: Any) -> Iterator[Any]:
    """Yield unpickled objects from a pipe until it ends or breaks."""
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
