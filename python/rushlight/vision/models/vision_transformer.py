"""The Vision Transformer (Dosovitskiy et al., 2021)."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import rushlight
from rushlight import Tensor, nn
from rushlight.vision.models._common import (
    builder,
    initialize,
    load_renamed,
)
from rushlight.vision.models._weights import published
from rushlight.vision.ops import MLP, LayerFactory

__all__ = [
    "ViT_B_16_Weights", "ViT_B_32_Weights", "ViT_L_16_Weights", "ViT_L_32_Weights",
    "VisionTransformer", "vit_b_16", "vit_b_32", "vit_l_16", "vit_l_32",
]  # fmt: skip


_layer_norm = functools.partial(nn.LayerNorm, eps=1e-6)


class EncoderBlock(nn.Module):
    """Self-attention and a two-layer perceptron, each on a residual branch after a norm."""

    def __init__(
        self,
        num_heads: int,
        hidden_dim: int,
        mlp_dim: int,
        dropout: float,
        attention_dropout: float,
        norm_layer: LayerFactory = _layer_norm,
    ) -> None:
        super().__init__()
        self.ln_1 = norm_layer(hidden_dim)
        self.self_attention = nn.MultiheadAttention(
            hidden_dim, num_heads, attention_dropout, batch_first=True
        )
        self.dropout, self.ln_2 = nn.Dropout(dropout), norm_layer(hidden_dim)
        self.mlp = MLP(hidden_dim, [mlp_dim, hidden_dim], activation_layer=nn.GELU, dropout=dropout)
        initialize(self.mlp, linear=nn.init.xavier_uniform_)

    def forward(self, input: Tensor) -> Tensor:
        x = self.ln_1(input)
        x = input + self.dropout(self.self_attention(x, x, x, need_weights=False)[0])
        return x + self.mlp(self.ln_2(x))


class Encoder(nn.Module):
    """Adds a learnt vector for each position, and applies the blocks."""

    def __init__(
        self, length: int, width: int, dropout: float, blocks: Sequence[nn.Module], norm: nn.Module
    ) -> None:
        super().__init__()
        self.pos_embedding = nn.Parameter(
            nn.init.normal_(rushlight.empty(1, length, width), std=0.02)
        )
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.Sequential({f"encoder_layer_{n}": block for n, block in enumerate(blocks)})
        self.ln = norm

    def forward(self, input: Tensor) -> Tensor:
        result: Tensor = self.ln(self.layers(self.dropout(input + self.pos_embedding)))
        return result


class VisionTransformer(nn.Module):
    """A Transformer over the square patches of a square image, and one token for the class."""

    def __init__(
        self,
        image_size: int = 224,
        patch_size: int = 16,
        num_layers: int = 12,
        num_heads: int = 12,
        hidden_dim: int = 768,
        mlp_dim: int = 3072,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        num_classes: int = 1000,
        *,
        norm_layer: LayerFactory = _layer_norm,
    ) -> None:
        super().__init__()
        if image_size % patch_size:
            raise ValueError(f"VisionTransformer: patches of {patch_size} do not tile {image_size}")
        self.image_size, self.patch_size, self.hidden_dim = image_size, patch_size, hidden_dim
        self.num_classes, self.seq_length = num_classes, (image_size // patch_size) ** 2 + 1
        self.conv_proj = nn.Conv2d(3, hidden_dim, patch_size, patch_size)
        self.class_token = nn.Parameter(rushlight.zeros(1, 1, hidden_dim))
        settings = num_heads, hidden_dim, mlp_dim, dropout, attention_dropout, norm_layer
        blocks = [EncoderBlock(*settings) for _ in range(num_layers)]
        self.encoder = Encoder(self.seq_length, hidden_dim, dropout, blocks, norm_layer(hidden_dim))
        self.heads = nn.Sequential({"head": nn.Linear(hidden_dim, num_classes)})
        deviation = 1 / math.sqrt(3 * patch_size**2)
        initialize(self.conv_proj, conv=lambda weight: nn.init.trunc_normal_(weight, std=deviation))
        initialize(self.heads, linear=nn.init.zeros_)

    def _process_input(self, x: Tensor) -> Tensor:
        if x.size(2) != self.image_size or x.size(3) != self.image_size:
            raise ValueError(f"the images must be {self.image_size} square, not {list(x.shape)}")
        return self.conv_proj(x).flatten(2).transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        tokens = rushlight.cat(
            [self.class_token.expand(x.size(0), -1, -1), self._process_input(x)], 1
        )
        return self.heads(self.encoder(tokens)[:, 0])


_LARGE: Any = {"num_layers": 24, "num_heads": 16, "hidden_dim": 1024, "mlp_dim": 4096}
_load = load_renamed(r"mlp\.linear_(\d)", lambda found: f"mlp.{3 * int(found[1]) - 3}")


vit_b_16 = builder("vit_b_16", VisionTransformer, _load)
vit_b_32 = builder("vit_b_32", VisionTransformer, _load, patch_size=32)
vit_l_16 = builder("vit_l_16", VisionTransformer, _load, **_LARGE)
vit_l_32 = builder("vit_l_32", VisionTransformer, _load, patch_size=32, **_LARGE)

ViT_B_16_Weights = published("vit_b_16")
ViT_B_32_Weights = published("vit_b_32")
ViT_L_16_Weights = published("vit_l_16")
ViT_L_32_Weights = published("vit_l_32")
