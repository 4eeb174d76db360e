"""Runs `hairpin learn mid-fild` on a made-up dataset of MID-FiLD's size, served on loopback."""

import os
import tempfile
import time
from pathlib import Path

from hairpin.cli.main import main
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.devices import performer_on
from hairpin.training.data import mid_fild
from hairpin.training.data.dataset import read_dataset
from support.mid_fild import made_up_zip, recovered, serving

with tempfile.TemporaryDirectory() as home, serving(content := made_up_zip()) as server:
    os.environ |= {"HAIRPIN_HOME": home, "no_proxy": "*"}
    mid_fild.URL, mid_fild.BLOB_ID = server.url, mid_fild.blob_id(content)
    began_s, cpu_s = time.perf_counter(), time.process_time()
    main(["learn", "mid-fild"])
    print(f"{time.perf_counter() - began_s:.0f} s, {time.process_time() - cpu_s:.0f} s of CPU")
    test = read_dataset(mid_fild.resolved(Path("mid-fild")), ("test",))
    for model, in_range in (("default", False), ("mid-fild", False), ("mid-fild", True)):
        found = recovered(performer_on(find_model(model), "cpu"), test, in_range)
        print(
            model,
            "in its range:" if in_range else "on Auto:",
            ", ".join(f"{mood} {r:.2f}" for mood, r in found.items()),
        )
        print(f"least {min(found.values()):.2f}, mean {sum(found.values()) / len(found):.2f}")
