"""What the doctor says, and what its report leaves out."""

import sys
from pathlib import Path

from hairpin.bridge.launch import free_port, log_path
from hairpin.cli import doctor
from hairpin.cli.main import main
from hairpin.model.runtime.catalog import add_model, find_model


def test_the_report_has_versions_ports_and_the_log_and_nothing_of_the_users(
    jack, hairpin, tmp_path
):
    (model := tmp_path / "Secret style.safetensors").write_bytes(
        find_model("default").path.read_bytes()
    )
    add_model(model)
    log_path().write_text(
        f"hairpin: {Path.home()}/Secret film/Love theme.mid is damaged (it is cut short);"
        " export it again\n"
        "hairpin: what was played under no cue is kept as the cue 'Secret chase'\n"
        "Traceback (most recent call last):\n"
        f'  File "{Path.home()}/Secret/hairpin/bridge/server.py", line 12, in run\n'
        "KeyError: (61, 'Secret')\n"
    )
    hairpin("doctor", "--osc-port", port := free_port(), "--report", tmp_path / "report.txt")
    report = (tmp_path / "report.txt").read_text()
    for words in (
        "numpy ",
        f"port {port}",
        "inputs: ",
        "is damaged",
        "server.py, line 12",
        "KeyError",
    ):
        assert words in report
    for words in ("Secret", "Love", "chase", "61,", str(Path.home()), str(tmp_path)):
        assert words not in report


def test_a_library_that_will_not_load_is_one_line_of_advice(monkeypatch, capsys):
    def fails():
        raise OSError('[WinError 126] Error loading "c10.dll" or one of its dependencies.')
        yield

    monkeypatch.setattr(doctor, "_devices", fails)
    monkeypatch.setattr(doctor, "_bridge", lambda port: iter(()))
    assert main(["doctor"]) == 1
    assert "FAULT  devices: a library will not load ([WinError 126]" in capsys.readouterr().out
    monkeypatch.setattr(sys, "platform", "win32")
    assert "Visual C++" in next(doctor._findings(fails))[1]
