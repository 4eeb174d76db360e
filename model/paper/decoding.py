"""Cached, batched decoding that can write only valid sequences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from . import tokens
from .network import PaperNetwork, padded
from .tokens import BAR, END, METADATA_TOKENS, POSITION, POSITIONS, VALUE

TOP_K = 32


class Prompt(NamedTuple):
    notes: list[int]
    metadata: list[int]
    temperature: float = 0.0  # 0 is greedy; 1 is the paper's top-32 sampling
    seed: int = 0


class Writer:
    """One sequence: bars of (position, value) with rising positions, then the end token."""

    def __init__(self, prompt: Prompt) -> None:
        self.written: list[int] = []
        self.bars_left = prompt.notes.count(BAR)
        self.longest = self.bars_left * (1 + 2 * POSITIONS) + 1
        self._temperature = prompt.temperature
        self._draw = np.random.RandomState(prompt.seed) if prompt.temperature else None
        self._free_position = POSITION.start
        self._has_point = False

    def allowed(self) -> np.ndarray:
        if not self.written:
            return np.array([BAR])
        if self.written[-1] in POSITION:
            return np.arange(VALUE.start, VALUE.stop)
        closing = [BAR] if self.bars_left else [END] if self._has_point else []
        return np.concatenate((np.arange(self._free_position, POSITION.stop), closing)).astype(int)

    def write(self, logits: np.ndarray) -> int:
        allowed = self.allowed()
        scores = logits[allowed]
        if self._draw is None:
            token = int(allowed[scores.argmax()])
        else:
            best = scores.argsort()[-TOP_K:]
            noisy = scores[best] / self._temperature + self._draw.gumbel(size=len(best))
            token = int(allowed[best[noisy.argmax()]])
        if token == BAR:
            self.bars_left -= 1
            self._free_position = POSITION.start
        elif token in POSITION:
            self._free_position, self._has_point = token + 1, True
        self.written.append(token)
        return token


@torch.inference_mode()
def generate(network: PaperNetwork, prompts: Sequence[Prompt]) -> list[list[int]]:
    """Each prompt's CC tokens, up to and with the end token."""
    config, device = network.config, network.head.weight.device
    active = writers = [Writer(prompt) for prompt in prompts]
    notes, mask = network.encode(padded([prompt.notes for prompt in prompts], device))
    longest = METADATA_TOKENS + max(writer.longest for writer in writers)
    places = network.places(longest)
    shape = (config.layers, 2, len(prompts), config.heads, longest, config.width // config.heads)
    cache = torch.empty(shape, device=device)
    fed, length = [prompt.metadata for prompt in prompts], METADATA_TOKENS
    while active:
        x = network.embed(torch.tensor(fed, device=device)) + places[length - len(fed[0]) : length]
        logits = network.decode(x, notes, mask, cache[:, :, : len(active), :, :length])
        rows = logits[:, -1].cpu().numpy()
        fed = [[writer.write(row)] for writer, row in zip(active, rows, strict=True)]
        going = [index for index, (token,) in enumerate(fed) if token != tokens.END]
        if len(going) < len(active):
            active, fed = [active[index] for index in going], [fed[index] for index in going]
            cache[:, :, : len(going), :, :length] = cache[:, :, going, :, :length]
            notes, mask = [layer[:, going] for layer in notes], mask[going]
        length += 1
    return [writer.written for writer in writers]
