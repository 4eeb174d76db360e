import random

import numpy as np
import pytest
import torch

from hairpin.model.music.curve import Curve
from hairpin.model.music.notes import Note
from hairpin.model.paper import tokens
from hairpin.model.paper.decoding import TOP_K, Prompt, Writer, generate
from hairpin.model.paper.network import PaperConfig, PaperNetwork
from support.material import engine, melody

METADATA = tokens.encode_metadata(tokens.Metadata("horn", "pad", "sad", 24, 99))


def prompt(seed, count=4, temperature=0.0):
    lines_s = np.arange(count + 1) * 2.0
    return Prompt(tokens.encode_notes(melody(seed, count), lines_s), METADATA, temperature, seed)


@pytest.mark.parametrize("seed", range(30))
def test_notes_and_curves_survive_the_round_trip_in_any_metre(seed):
    draw = random.Random(seed)
    lines_s = np.cumsum([0, *(draw.choice([1.5, 2, 1.75, 2.5, 0.6]) for _ in range(6))])
    grid_s = np.interp(np.arange(6 * 128 + 1), 128 * np.arange(7), lines_s)
    spans = (sorted(draw.sample(range(len(grid_s)), 2)) for _ in range(draw.randint(1, 20)))
    notes = sorted(
        Note(grid_s[a], grid_s[b] - grid_s[a], draw.randrange(128), draw.randint(1, 127))
        for a, b in spans
    )
    back = sorted(tokens.decode_notes(tokens.encode_notes(notes, lines_s), lines_s))
    np.testing.assert_allclose(back, notes, atol=1e-9)
    times_s = grid_s[sorted(draw.sample(range(6 * 128), 15))]
    curve = Curve.of(times_s, draw.choices(range(128), k=15))
    back = tokens.decode_curve(tokens.encode_curve(curve, lines_s), lines_s)
    np.testing.assert_allclose(
        [back.times_s, back.values], [curve.times_s, curve.values], atol=1e-9
    )


def test_the_layout_is_the_papers():
    note = [tokens.POSITION[32], tokens.PITCH[60], tokens.DURATION[63], tokens.VELOCITY[90]]
    assert tokens.encode_notes([Note(0.5, 1, 60, 90)], [0, 2]) == [
        tokens.BAR,
        *note,
        tokens.POSITION_END[96],
    ]
    point = [tokens.BAR, tokens.POSITION[32], tokens.VALUE[70], tokens.END]
    assert tokens.encode_curve(Curve.of([0.5], [70]), [0, 2]) == point
    assert METADATA[3:] == [tokens.MINIMUM[4], tokens.MAXIMUM[19]]


def test_even_an_untrained_network_writes_only_valid_sequences():
    torch.manual_seed(0)
    prompts = [prompt(seed, 2 + seed % 3, temperature=1) for seed in range(8)]
    for asked, written in zip(
        prompts, generate(PaperNetwork(PaperConfig()).eval(), prompts), strict=True
    ):
        lines_s = 2.0 * np.arange(asked.notes.count(tokens.BAR) + 1)
        assert tokens.encode_curve(tokens.decode_curve(written, lines_s), lines_s) == written


@torch.inference_mode()
def test_cached_batched_decoding_is_the_plain_greedy_one():
    network, prompts = engine("paper").network, [prompt(seed, 2 + seed) for seed in range(3)]
    for asked, written in zip(prompts, generate(network, prompts), strict=True):
        logits = network(torch.tensor([asked.notes]), torch.tensor([METADATA + written[:-1]]))
        writer = Writer(asked)
        assert [writer.write(row.numpy()) for row in logits[0, len(METADATA) - 1 :]] == written


def test_sampling_keeps_to_the_best_32():
    logits, values = 0.001 * np.arange(tokens.WRITABLE), set()
    for seed in range(400):
        writer = Writer(Prompt([tokens.BAR], METADATA, 1.0, seed))
        values.add([writer.write(logits) for _ in range(3)][-1])
    assert values == set(tokens.VALUE[-TOP_K:])
