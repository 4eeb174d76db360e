"""`hairpin benchmark` measures latency, throughput and start-up time."""

import argparse
import importlib.util
from collections.abc import Iterable

from ..model.errors import UserError
from .flags import add_device, number

_PARTS = "passing", "packets", "planning", "orchestra", "lateness", "render", "idle", "start"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", action="append", choices=_PARTS, help="repeatable")
    parser.add_argument(
        "--seconds", type=number(float, 1, 600), default=20, help="of playing, each (default 20)"
    )
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    """Run the chosen benchmarks, and print the results as one Markdown table."""
    if not importlib.util.find_spec("psutil"):
        raise UserError("this needs the benchmark extra; in the clone, pip install '.[benchmark]'")
    import torch

    from ..model.runtime.devices import visible_gpu
    from .benchmarks import inference, through_bridge
    from .benchmarks.report import BenchmarkRow, table_of

    torch.set_num_threads(1)
    flags, seconds, chosen = ["--device", args.device], args.seconds, args.only or _PARTS
    devices = ["cpu", *filter(None, [visible_gpu()])]
    parts: dict[str, list[Iterable[BenchmarkRow]]] = {
        "passing": [through_bridge.note_latency(flags, seconds)],
        "packets": [through_bridge.behind_large_packets(flags, seconds)],
        "planning": [through_bridge.planning(flags, seconds)],
        "orchestra": [through_bridge.whole_orchestra(flags, seconds)],
        "lateness": [through_bridge.lateness(flags, seconds)],
        "render": [
            *(inference.render_speed(x, 15 * seconds) for x in devices),
            inference.agreement(),
        ],
        "idle": [through_bridge.idle_cost(flags, seconds)],
        "start": [through_bridge.start_up_times(flags)],
    }
    print(table_of({name: parts[name] for name in chosen}))
