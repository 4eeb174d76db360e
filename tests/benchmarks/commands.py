"""Times `hairpin render` from the command's start. It works with any version of Hairpin."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

part, folder, flags = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
name, measure, target_s = {
    "command": ("sixty.mid", "`render` of 60 tracks and five minutes", None),
    "score": ("symphony.musicxml", "`render` of a 15-minute score of 24 parts", 5),
}[part]
command = [sys.executable, "-P", "-m", "hairpin.cli", "render", name, "-o", "out.mid", *flags]
environment, times_s = os.environ | {"HAIRPIN_HOME": str(folder / "home")}, []
for _ in range(5):
    began_s = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    times_s.append(time.perf_counter() - began_s)
took_s = statistics.median(times_s)
verdict = f"{target_s} s | {'yes' if took_s <= target_s else 'NO'}" if target_s else " | "
print(f"| {measure}, from the command's start | {took_s:.2f} s | {verdict} |")
