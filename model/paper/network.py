"""Defines the paper's model, a standard encoder-decoder transformer."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..sizes import check_sizes
from . import tokens


@dataclass(frozen=True)
class PaperConfig:
    """The sizes of the paper's model, and what it was trained on."""

    width: int = 96
    layers: int = 2  # in the encoder, and again in the decoder
    heads: int = 4
    hidden: int = 256
    dropout: float = 0.1
    # For instrument, role and mood: the labels met in training, the commonest first.
    labels: dict[str, list[str]] = field(default_factory=dict)
    sees_limits: bool = True
    phrase_bars: int = 4  # how long its training phrases were

    def __post_init__(self) -> None:
        check_sizes(self, phrase_bars=10_000)
        named = all(isinstance(known, list) and known for known in dict(self.labels).values())
        if not named or not 0 <= self.dropout < 1:
            raise ValueError("the labels or the dropout make no sense")


def sinusoids(count: int, width: int, longest_wave: float = 10_000.0) -> Tensor:
    """Return sinusoidal position encodings, [count, width]."""
    rates = longest_wave ** -torch.linspace(0, 1, width // 2)
    angles = torch.arange(count)[:, None] * rates
    return torch.cat((angles.sin(), angles.cos()), dim=1)


class Attention(nn.Module):
    """Multi-head attention whose keys and values are projected apart, so they can be cached."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.width)
        self.query = nn.Linear(config.width, config.width)
        self.key_value = nn.Linear(config.width, 2 * config.width)
        self.out = nn.Linear(config.width, config.width)

    def project(self, x: Tensor) -> Tensor:
        """Project `x` to keys and values, [2, batch, heads, tokens, size]."""
        return self.key_value(x).view(*x.shape[:2], 2, self.heads, -1).permute(2, 0, 3, 1, 4)

    def forward(
        self, normed: Tensor, keys_values: Tensor, mask: Tensor | None, causal: bool
    ) -> Tensor:
        """Attend from the normalised tokens to `keys_values`, which come from `project`."""
        query = self.query(normed).view(*normed.shape[:2], self.heads, -1).transpose(1, 2)
        key, value = keys_values.unbind()
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)
        return self.out(mixed.transpose(1, 2).flatten(2))


class PaperLayer(nn.Module):
    """An encoder layer or, if `decodes`, a decoder layer with cross-attention to the notes."""

    def __init__(self, config: PaperConfig, decodes: bool) -> None:
        super().__init__()
        self.own = Attention(config)
        self.cross = Attention(config) if decodes else None
        self.feed_norm = nn.LayerNorm(config.width)
        self.up = nn.Linear(config.width, config.hidden)
        self.down = nn.Linear(config.hidden, config.width)
        self.dropout = config.dropout

    def forward(
        self, x: Tensor, mask: Tensor, notes: Tensor | None, cache: Tensor | None = None
    ) -> Tensor:
        """Apply self-attention, a decoder's cross-attention to `notes`, and the feed-forward block.

        `mask` hides the notes' padding. The keys and values of `x` are written to the end of
        `cache`.
        """
        normed = self.own.norm(x)
        keys_values = self.own.project(normed)
        if cache is not None:
            cache[:, :, :, -x.shape[1] :] = keys_values
            keys_values = cache
        if self.cross is None:
            x = x + self._dropout(self.own(normed, keys_values, mask, False))
        else:
            x = x + self._dropout(self.own(normed, keys_values, None, x.shape[1] > 1))
            x = x + self._dropout(self.cross(self.cross.norm(x), notes, mask, False))
        return x + self._dropout(self.down(self.up(self.feed_norm(x)).relu()))

    def _dropout(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.dropout) if self.training else x


class PaperNetwork(nn.Module):
    """The encoder-decoder that reads a phrase's note tokens and predicts its CC tokens."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config = config
        self.embed = nn.Embedding(tokens.VOCABULARY, config.width)
        self.encoder = nn.ModuleList(PaperLayer(config, False) for _ in range(config.layers))
        self.decoder = nn.ModuleList(PaperLayer(config, True) for _ in range(config.layers))
        self.encoder_norm = nn.LayerNorm(config.width)
        self.decoder_norm = nn.LayerNorm(config.width)
        self.head = nn.Linear(config.width, tokens.WRITABLE)
        self._init_embeddings()

    def _init_embeddings(self) -> None:
        """Initialise the embeddings and the head so that tokens for nearby numbers are similar.

        A few thousand phrases are too few to learn that from.
        """
        width, table = self.config.width, self.embed.weight.data
        table *= 0.5
        for family, unit in (
            *((kind, 1) for kind in (tokens.POSITION, tokens.POSITION_END, tokens.DURATION)),
            *((kind, 1) for kind in (tokens.VALUE, tokens.PITCH, tokens.VELOCITY)),
            *((kind, tokens.LIMIT_BIN) for kind in (tokens.MINIMUM, tokens.MAXIMUM)),
        ):
            waves = sinusoids(unit * len(family), width, 256.0)[::unit]
            table[family.start : family.stop] = waves + table[family.start]
        self.head.weight.data = table[: tokens.WRITABLE] * 0.3 / math.sqrt(width)

    def places(self, count: int) -> Tensor:
        """Return the position encodings of the first `count` tokens, on the network's device."""
        return sinusoids(count, self.config.width).flip(1).to(self.head.weight.device)

    def encode(self, notes: Tensor) -> tuple[list[Tensor], Tensor]:
        """Encode note tokens. Return each decoder layer's keys and values, and the padding mask."""
        mask = torch.where(notes == tokens.PAD, -1e4, 0.0)[:, None, None]
        x = self.embed(notes) + self.places(notes.shape[1])
        for layer in self.encoder:
            x = layer(x, mask, None)
        x = self.encoder_norm(x)
        crosses = (module for module in self.decoder.modules() if isinstance(module, PaperLayer))
        return [layer.cross.project(x).contiguous() for layer in crosses if layer.cross], mask

    def decode(
        self, x: Tensor, notes: list[Tensor], mask: Tensor, cache: Tensor | None = None
    ) -> Tensor:
        """Return logits for embedded tokens. `cache` is [layers, 2, batch, heads, tokens, size]."""
        for index, layer in enumerate(self.decoder):
            x = layer(x, mask, notes[index], None if cache is None else cache[index])
        return self.head(self.decoder_norm(x))

    def forward(self, notes: Tensor, written: Tensor) -> Tensor:
        """Return the next-token logits at each position of `written`, given the note tokens."""
        return self.decode(self.embed(written) + self.places(written.shape[1]), *self.encode(notes))


def padded(sequences: list[list[int]], device: torch.device) -> Tensor:
    """Return token sequences as one tensor, padded at the end with PAD."""
    longest = max(map(len, sequences))
    rows = [sequence + [tokens.PAD] * (longest - len(sequence)) for sequence in sequences]
    return torch.tensor(rows, device=device)
