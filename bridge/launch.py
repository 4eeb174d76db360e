"""Starts bridges: the resident one, and private ones for the demo, the doctor and benchmarks."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Self

from ..model.errors import UserError
from ..model.folders import data_folder
from ..model.runtime.child import creation_flags
from .client import Client
from .common.osc import packets as osc
from .service.cues.store import CueStore


def free_port() -> int:
    """Return a local UDP port that is not in use."""
    with osc.listen(osc.HOST, 0) as probe:
        return probe.getsockname()[1]


def log_path() -> Path:
    return data_folder() / "bridge.log"


def hairpin_command(*arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", "hairpin.cli", *arguments]


def _last_error(log: IO[bytes] | None) -> str:
    """Return the last line of a bridge's log as an error message, or advice if there is none."""
    lines = []
    if log:
        log.seek(0)
        lines = log.read().decode(errors="replace").splitlines()
    return "".join(lines[-1:]).removeprefix("hairpin: ") or "run 'hairpin serve' to see why it ends"


class Launcher:
    """Starts a background bridge that outlives the calling process and its terminal."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._flags = flags
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] | None = None
        self._error = ""

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, cue: str | None = None) -> None:
        """Start `hairpin serve` on `cue`, or on the last cue. It logs to a file if it can."""
        self._close_log()
        self._error = ""
        with contextlib.suppress(OSError):
            log_path().parent.mkdir(parents=True, exist_ok=True)
            self._log = log_path().open("w+b", buffering=0)
        self._process = subprocess.Popen(
            hairpin_command("serve", *self._flags, f"--cue={cue or CueStore().last_name()}"),
            stdin=subprocess.DEVNULL,
            stdout=self._log or subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            # DETACHED_PROCESS would open a blank console for the Python behind a venv's.
            creationflags=creation_flags(in_own_group=True),
        )

    def exit_error(self) -> str:
        """Return the bridge's error message if it exited with status 1, or else ""."""
        if self._process and self._process.poll() == 1 and not self._error:
            self._error = _last_error(self._log)
            self._close_log()
        return self._error

    def _close_log(self) -> None:
        if self._log:
            self._log.close()
        self._log = None


class PrivateBridge:
    """A bridge subprocess that ends when this is closed, and leaves no Unsaved cue.

    `client` listens on its reply port.
    """

    def __init__(self, *flags: str, port: int | None = None, wait: bool = True) -> None:
        self.port = port or free_port()
        self.client = Client(self.port)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._is_ready = False
        ports = "--osc-port", str(self.port), "--reply-port", str(self.client.own_port)
        self.process = subprocess.Popen(
            hairpin_command("serve", "--keep-no-notes", *ports, *flags),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            creationflags=creation_flags(),
        )
        if wait:
            try:
                self.wait_until_ready()
            except BaseException:
                self.close()
                raise

    def wait_until_ready(self) -> None:
        """Block until the bridge prints that it is ready. Raise UserError if it exits first."""
        assert self.process.stdout
        if not self._is_ready and not self.process.stdout.readline():
            self.process.wait()
            raise UserError(_last_error(self._log))
        self._is_ready = True

    def stop(self) -> None:
        """End the process. Send /quit first, as on Windows terminating it releases no notes."""
        if self.process.poll() is None and self._is_ready:
            self.client.send("/quit")
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
        self.process.terminate()
        self.process.wait()

    def close(self) -> None:
        assert self.process.stdout
        self.stop()
        for resource in (self.process.stdout, self._log, self.client):
            resource.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
