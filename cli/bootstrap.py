"""Brings .venv up to date, for `run` and `run.cmd`. Old Pythons must be able to parse this."""

import hashlib
import platform
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

UNSUITABLE = 3  # the exit status that sends the caller on to another Python
CLONE = Path(__file__).resolve().parents[1]
VENV = CLONE / ".venv"
if sys.platform == "win32" and len(str(CLONE)) >= 68:  # torch's paths would pass Windows' limit
    VENV = Path.home() / ".hairpin" / hashlib.sha256(bytes(CLONE)).hexdigest()[:8]
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
STAMP = VENV / "hairpin-stamp"


def is_suitable() -> bool:
    """Whether every dependency has a wheel for this Python. torch left Intel Macs at 3.12."""
    is_intel_mac = sys.platform == "darwin" and platform.machine() == "x86_64"
    if sysconfig.get_platform() == "win-arm64":  # it has no torch, and an x64 Python runs there
        return False
    newest = (3, 12) if is_intel_mac else (3, 14)
    return (3, 11) <= sys.version_info[:2] <= newest and sys.maxsize > 2**32


def succeeds(*arguments: str) -> bool:
    """False also where the Python that .venv was made from has been removed."""
    try:
        return subprocess.run([PYTHON, *arguments], capture_output=True).returncode == 0
    except OSError:
        return False


def main() -> int:
    if not is_suitable():
        return UNSUITABLE
    # The scripts in .venv hold the clone's path, so a moved clone is installed again.
    stamp = f"{hashlib.sha256((CLONE / 'pyproject.toml').read_bytes()).hexdigest()} {VENV!a}"
    # An upgraded Python finds no pip, as it looks in another version's folder.
    is_sound = succeeds("-c", "import pip") and succeeds(__file__, "--is-suitable")
    if is_sound and STAMP.exists() and STAMP.read_text() == stamp:
        return 0
    print(f"installing Hairpin into {VENV}", file=sys.stderr)
    if not is_sound:
        if Path(sys.prefix).resolve() == VENV.resolve():
            return UNSUITABLE  # it cannot replace itself
        venv.create(VENV, clear=True, symlinks=sys.platform != "win32", with_pip=True)
    # An older wheel beats a newer release that would need a compiler.
    install = ["-m", "pip", "install", "--quiet", "--prefer-binary", "--editable", str(CLONE)]
    if subprocess.run([PYTHON, *install], stdout=sys.stderr).returncode:
        return 1
    STAMP.write_text(stamp)
    return 0


def install_and_run(arguments: "list[str]") -> int:
    """Run Hairpin too, for run.cmd, which does not know where it was installed."""
    if status := main():
        return status
    with subprocess.Popen([PYTHON, "-P", "-m", "hairpin.cli", *arguments]) as hairpin:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for Hairpin
        return hairpin.wait()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        sys.exit(install_and_run(sys.argv[2:]))
    sys.exit(int(not is_suitable()) if "--is-suitable" in sys.argv else main())
