"""How much memory Hairpin takes with the panel and a file open, counting all its processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from hairpin.bridge.launch import PrivateBridge

# It uses only what every release has, so that an older one can be measured the same way.
PANEL = """
import sys, pathlib
from PyQt6.QtTest import QTest
from hairpin.gui.app import start_qt
from hairpin.gui.panel import Panel
app, panel = start_qt(), Panel(int(sys.argv[1]))
panel.show()
panel.open_file(pathlib.Path(sys.argv[2]))
while not (panel.scores.of_file and panel.scores.of_file.shown.is_current):
    QTest.qWait(50)
print("ready", flush=True)
app.exec()
"""


def with_a_file_open(song):
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HAIRPIN_HOME=home, QT_QPA_PLATFORM="offscreen")
        with PrivateBridge("--no-midi") as bridge:
            command = [sys.executable, "-P", "-c", PANEL, str(bridge.port), str(song)]
            panel = subprocess.Popen(command, stdout=subprocess.PIPE)
            assert panel.stdout.readline(), "the panel did not start"
            time.sleep(3)
            parents = [psutil.Process(each.pid) for each in (panel, bridge.process)]
            sizes = [sum(x.memory_info().rss for x in (p, *p.children())) / 1e6 for p in parents]
            panel.terminate()
    return f"{sum(sizes):.0f} MB, of which the panel has {sizes[0]:.0f}"


if __name__ == "__main__":
    result = with_a_file_open(Path(sys.argv[1]))
    print(f"| Memory, with the panel and a file of 40 tracks open | {result} |")
