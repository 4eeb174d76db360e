"""`./run`, in a clone whose project is a stub that installs at once and with no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from hairpin.cli import bootstrap
from support.material import ROOT

PROJECT = '[build-system]\nrequires = []\nbuild-backend = "stub"\nbackend-path = ["."]\n'
STUB = """
import zipfile
def build_editable(folder, *_, **__):
    files = {
        "stub_main.py": "import sys\\ndef main(): print('ran', *sys.argv[1:])",
        "hairpin-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: hairpin\\nVersion: 1",
        "hairpin-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true",
        "hairpin-1.dist-info/entry_points.txt": "[console_scripts]\\nhairpin = stub_main:main",
        "hairpin-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(f"{folder}/hairpin-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "hairpin-1-py3-none-any.whl"
"""


def test_run_installs_once_and_mends_a_stale_venv(tmp_path):
    clone, tools = tmp_path / "my clone", tmp_path / "bin"
    for folder in (clone, clone / "cli", tools):
        folder.mkdir()
    for name in ("run", "cli/bootstrap.py"):
        shutil.copy(ROOT / name, clone / name)
    (clone / "pyproject.toml").write_text(PROJECT)
    (clone / "stub.py").write_text(STUB)
    for name in ("bash", "dirname"):  # and no apt-get
        (tools / name).symlink_to(shutil.which(name))

    def run():
        environment = os.environ | {"PATH": str(tools), "PIP_NO_INDEX": "1"}
        return subprocess.run([clone / "run", "a b"], env=environment, capture_output=True)

    def installs():
        done = run()
        assert done.stdout == b"ran a b\n", done.stderr
        return b"installing" in done.stderr

    assert b"needs Python 3.11 to 3.14" in run().stderr
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    assert installs() and not installs()

    clone = clone.rename(tmp_path / "moved")
    assert installs()

    for python in (clone / ".venv/bin").glob("python*"):
        python.unlink()
        python.symlink_to(tmp_path / "a python that was removed")
    assert installs() and not installs()


def test_an_arm_python_on_windows_is_passed_over(monkeypatch):
    assert bootstrap.is_suitable()
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-arm64")
    assert not bootstrap.is_suitable()
