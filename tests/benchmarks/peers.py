"""Other programs doing the same job. None is a dependency, so each may be missing."""

import importlib.util
from collections.abc import Iterator

import torch

from hairpin.cli.benchmarks.report import BenchmarkRow
from hairpin.model.music.notes import Note
from hairpin.model.paper import tokens
from hairpin.model.paper.decoding import Prompt, generate
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.checkpoint import load_paper

from .timing import side_by_side


@torch.inference_mode()
def notochord_ms() -> float | None:
    """One event fed and one queried, with random weights at the published size."""
    try:
        from notochord import Notochord
    except ImportError:  # it is not installed, or something that it needs is not
        return None
    model = Notochord().eval()
    model.reset()

    def event() -> None:
        model.feed(inst=41, pitch=60, time=0.25, vel=80)
        model.query()

    return side_by_side(event, rounds=100)[0]


def paper_decoding() -> Iterator[BenchmarkRow]:
    measure = "The paper's model decoding, beside transformers' `generate`"
    if not importlib.util.find_spec("transformers"):
        yield BenchmarkRow(measure, "not measured: install the benchmark extra")
        return
    from transformers import BartConfig, BartForConditionalGeneration

    network = load_paper(find_model("paper"))
    size = network.config
    sides = {"layers": size.layers, "attention_heads": size.heads, "ffn_dim": size.hidden}
    shape = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sides.items()}
    peer = BartForConditionalGeneration(
        BartConfig.from_dict({"vocab_size": tokens.VOCABULARY, "d_model": size.width, **shape})
    ).eval()
    notes = [Note(0.5 * index, 0.5, 60 + index % 7, 80) for index in range(16)]
    metadata = tokens.Metadata("string_violin", "main_melody", "romantic", 30, 110)
    prompt = Prompt(tokens.encode_notes(notes, (0, 2, 4, 6, 8)), tokens.encode_metadata(metadata))
    count = len(generate(network, [prompt])[0])
    ours_ms, theirs_ms = side_by_side(
        lambda: generate(network, [prompt]),
        lambda: peer.generate(
            torch.tensor([prompt.notes]), min_new_tokens=count, max_new_tokens=count, use_cache=True
        ),
        rounds=30,
    )
    result = f"{ours_ms / count:.2f} against {theirs_ms / count:.2f} ms a token"
    speed = theirs_ms / ours_ms
    yield BenchmarkRow(measure, f"{result}: {speed:.1f} times", "2 times", speed >= 2)
