"""`hairpin install` copies the scripts or patches for REAPER, Max or Pd to the host's folder."""

import argparse
import hashlib
import os
import platform
import sys
from pathlib import Path

from ..model.atomic import write_atomically
from ..model.folders import data_folder
from .flags import add_osc_port, warn

_HOSTS = Path(__file__).parents[1] / "bridge" / "hosts"
_HASHES_FILE = ".hairpin-installed"  # the hash of everything that we ever put in that folder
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


def default_folder(host: str) -> Path:
    """Return the folder in which that host looks for Hairpin's files on this platform."""
    import platformdirs

    if host == "reaper" and sys.platform == "darwin":  # where it pays no heed to XDG_CONFIG_HOME
        return Path.home() / "Library/Application Support/REAPER/Scripts/Hairpin"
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
    """Copy the host's files, keeping any that the user edited. For REAPER, write setup.txt too."""
    folder = args.to or default_folder(args.host)
    files = {path.name: path.read_bytes() for path in sorted((_HOSTS / args.host).iterdir())}
    hashes_file = folder / _HASHES_FILE
    known_hashes = set(hashes_file.read_bytes().split()) if hashes_file.exists() else set()
    known_hashes |= set(map(_sha256_hex, files.values()))
    write_atomically(hashes_file, b"\n".join(sorted(known_hashes)))
    for name, content in files.items():
        target = folder / name
        if target.exists() and _sha256_hex(target.read_bytes()) not in known_hashes:
            warn(f"{target} was changed, so it is kept; delete it and run this again for ours")
        else:
            write_atomically(target, content)
    if args.host == "reaper":  # REAPER does not search the PATH
        from ..bridge.service.reaper.mailbox import mailbox

        # A REAPER under Rosetta would start Python as x86, where this one's libraries do not load.
        is_arm = (sys.platform, platform.machine()) == ("darwin", "arm64")
        mailbox(args.osc_port).mkdir(parents=True, exist_ok=True)
        lines = (
            f'{"/usr/bin/arch -arm64 " * is_arm}"{sys.executable}"',
            str(args.osc_port),
            str(mailbox(args.osc_port).resolve()),
            str(data_folder().resolve()),
        )
        write_atomically(folder / "setup.txt", b"\n".join(map(os.fsencode, lines)))
    # The Microsoft Store's Python puts what it writes under AppData somewhere else.
    print(
        f"installed in {(folder / _HASHES_FILE).resolve().parent}\nnext: {_NEXT_STEPS[args.host]}"
    )


def _sha256_hex(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
