"""Decodes the paper's model in cached batches, allowing only valid token sequences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from . import tokens
from .network import PaperNetwork, padded
from .tokens import BAR, END, METADATA_TOKENS, POSITION, POSITIONS, VALUE

TOP_K = 32


class Prompt(NamedTuple):
    """The note and metadata tokens of one phrase, and how to sample its curve."""

    notes: list[int]
    metadata: list[int]
    temperature: float = 0.0  # 0 is greedy; 1 is the paper's top-32 sampling
    seed: int = 0


class Writer:
    """The decoding state of one sequence, which chooses each token among the valid ones.

    A sequence is bars of (position, value) with rising positions, then the end token.
    """

    def __init__(self, prompt: Prompt) -> None:
        self.written: list[int] = []
        self.bars_left = prompt.notes.count(BAR)
        self.longest = self.bars_left * (1 + 2 * POSITIONS) + 1
        self._temperature = prompt.temperature
        self._random = np.random.RandomState(prompt.seed) if prompt.temperature else None
        self._free_position = POSITION.start
        self._has_point = False

    def allowed(self) -> np.ndarray:
        """Return the tokens that may come next."""
        if not self.written:
            return np.array([BAR])
        if self.written[-1] in POSITION:
            return np.arange(VALUE.start, VALUE.stop)
        closing = [BAR] if self.bars_left else [END] if self._has_point else []
        return np.concatenate((np.arange(self._free_position, POSITION.stop), closing)).astype(int)

    def write(self, logits: np.ndarray) -> int:
        """Pick a valid token from the logits, greedily or by top-k, then append and return it."""
        allowed = self.allowed()
        scores = logits[allowed]
        if self._random is None:
            token = int(allowed[scores.argmax()])
        else:
            best = scores.argsort()[-TOP_K:]
            noisy = scores[best] / self._temperature + self._random.gumbel(size=len(best))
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
    """Generate each prompt's CC tokens, up to and including the end token."""
    config, device = network.config, network.head.weight.device
    active = writers = [Writer(prompt) for prompt in prompts]
    notes, mask = network.encode(padded([prompt.notes for prompt in prompts], device))
    longest = METADATA_TOKENS + max(writer.longest for writer in writers)
    places = network.places(longest)
    shape = (config.layers, 2, len(prompts), config.heads, longest, config.width // config.heads)
    cache = torch.empty(shape, device=device)
    inputs, length = [prompt.metadata for prompt in prompts], METADATA_TOKENS
    while active:
        x = network.embed(torch.tensor(inputs, device=device))
        x = x + places[length - len(inputs[0]) : length]
        logits = network.decode(x, notes, mask, cache[:, :, : len(active), :, :length])
        rows = logits[:, -1].cpu().numpy()
        inputs = [[writer.write(row)] for writer, row in zip(active, rows, strict=True)]
        unfinished = [index for index, (token,) in enumerate(inputs) if token != tokens.END]
        if len(unfinished) < len(active):
            active = [active[index] for index in unfinished]
            inputs = [inputs[index] for index in unfinished]
            cache[:, :, : len(unfinished), :, :length] = cache[:, :, unfinished, :, :length]
            notes, mask = [layer[:, unfinished] for layer in notes], mask[unfinished]
        length += 1
    return [writer.written for writer in writers]
