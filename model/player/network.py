"""Defines a causal transformer over frames in torch, for training.

Each frame attends to a fixed window behind it, with a bias that depends on distance alone. So there
is no absolute position, and a cached key is as good an hour later as it was when written.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .weights import Config, Weights


class Layer(nn.Module):
    """A pre-norm transformer layer: self-attention, then a feed-forward block."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.attention_norm = nn.LayerNorm(config.width)
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)
        self.feed_norm = nn.LayerNorm(config.width)
        self.up = nn.Linear(config.width, config.hidden)
        self.down = nn.Linear(config.hidden, config.width)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        """Transform [batch, frames, width], adding `bias` to the attention scores."""
        batch, frames, width = x.shape
        qkv = self.qkv(self.attention_norm(x)).view(batch, frames, 3, self.heads, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, frames, width))
        return x + self.down(self.up(self.feed_norm(x)).relu())


class Network(nn.Module):
    """The causal transformer of a player or a conductor."""

    def __init__(self, config: Config, inputs: int) -> None:
        super().__init__()
        self.config = config
        self.embed = nn.Linear(inputs, config.width)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width)
        self.head = nn.Linear(config.width, config.outputs)

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def weights(self) -> Weights:
        """Return a numpy copy of its weights, for inference."""
        tensors = {name: x.detach().cpu().numpy().copy() for name, x in self.state_dict().items()}
        return Weights(self.config, tensors)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map [batch, frames, inputs] to [batch, frames, outputs]."""
        x = self.embed(inputs)
        bias = torch.from_numpy(self.config.attention_bias(inputs.shape[1], 0)).to(x.device)
        for layer in self.layers:
            x = layer(x, bias)
        return self.head(self.norm(x))
