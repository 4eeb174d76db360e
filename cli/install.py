"""hairpin install: a host's scripts or patches, put where it finds them."""

import argparse
import hashlib
import os
import platform
import sys
from pathlib import Path

from ..model.atomic import write_atomically
from .flags import add_osc_port, warn

_HOSTS = Path(__file__).parents[1] / "bridge" / "hosts"
_RECORD = ".hairpin-installed"  # the hash of everything that we ever put in that folder
_NEXT_STEPS = {
    "reaper": "in REAPER's action list, choose New action > Load ReaScript, and load the"
    " scripts whose names begin 'Hairpin -'",
    "max": "restart Max, make an object called hairpin, and open its help",
    "pd": "make an object called hairpin in Pd, and open its help",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", choices=_NEXT_STEPS, type=str.lower)
    parser.add_argument("--to", type=Path, metavar="FOLDER", help="in place of the usual folder")
    add_osc_port(parser)


def usual_folder(host: str) -> Path:
    import platformdirs

    if host == "reaper":
        return platformdirs.user_config_path("REAPER", False, roaming=True) / "Scripts" / "Hairpin"
    if host == "max":
        documents = platformdirs.user_documents_path()
        newest = max(documents.glob("Max [0-9]"), default=documents / "Max 9")
        return newest / "Library" / "Hairpin"
    # Pd finds [hairpin] as hairpin/hairpin.pd, with no path to declare.
    if sys.platform == "win32":
        return Path(os.environ["APPDATA"], "Pd", "hairpin")
    base = "Library/Pd" if sys.platform == "darwin" else ".local/lib/pd/extra"
    return Path.home() / base / "hairpin"


def run(args: argparse.Namespace) -> None:
    folder = args.to or usual_folder(args.host)
    files = {path.name: path.read_bytes() for path in sorted((_HOSTS / args.host).iterdir())}
    record = folder / _RECORD
    ours = set(record.read_bytes().split()) if record.exists() else set()
    ours |= set(map(_digest, files.values()))
    write_atomically(record, b"\n".join(sorted(ours)))
    for name, content in files.items():
        target = folder / name
        if target.exists() and _digest(target.read_bytes()) not in ours:
            warn(f"{target} was changed, so it is kept; delete it and run this again for ours")
        else:
            write_atomically(target, content)
    if args.host == "reaper":  # REAPER does not search the PATH
        from ..bridge.hosts.mailbox import mailbox

        # A REAPER under Rosetta would start Python as x86, where this one's libraries do not load.
        is_arm = (sys.platform, platform.machine()) == ("darwin", "arm64")
        mailbox(args.osc_port).mkdir(parents=True, exist_ok=True)
        lines = (
            f'{"/usr/bin/arch -arm64 " * is_arm}"{sys.executable}"',
            str(args.osc_port),
            str(mailbox(args.osc_port).resolve()),
        )
        write_atomically(folder / "setup.txt", b"\n".join(map(os.fsencode, lines)))
    # The Microsoft Store's Python puts what it writes under AppData somewhere else.
    print(f"installed in {(folder / _RECORD).resolve().parent}\nnext: {_NEXT_STEPS[args.host]}")


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
