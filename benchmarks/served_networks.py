"""Networks that the inference engine was not tuned to, written so that both libraries script them.

A `forward` has no annotations, which a script reads as tensors.
"""

import itertools
from typing import Any

from library import torch, vision_models

nn, F = torch.nn, torch.nn.functional
Module: Any = nn.Module


def conv_norm(before: int, after: int, kernel: int, stride: int = 1, groups: int = 1) -> list[Any]:
    conv = nn.Conv2d(before, after, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(after)]


class Branches(Module):
    """Two stacks of layers over one input."""

    def __init__(self, first: list[Any], second: list[Any]) -> None:
        super().__init__()
        self.first, self.second = nn.Sequential(*first), nn.Sequential(*second)


class Joined(Branches):
    def forward(self, x):
        return torch.cat([self.first(x), self.second(x)], 1)


class Added(Branches):
    def forward(self, x):
        return self.first(x) + self.second(x)


class Multiplied(Branches):
    def forward(self, x):
        return self.first(x) * self.second(x)


def regnet_y_400mf() -> Any:
    layers, before = [*conv_norm(3, 32, 3, 2), nn.ReLU(True)], 32
    for width, depth in [(48, 1), (104, 3), (208, 6), (440, 6)]:
        for stride in [2] + [1] * (depth - 1):
            gate = [nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, before // 4, 1), nn.ReLU()]
            gate += [nn.Conv2d(before // 4, width, 1), nn.Sigmoid()]
            branch = [*conv_norm(before, width, 1), nn.ReLU(True)]
            branch += [*conv_norm(width, width, 3, stride, width // 8), nn.ReLU(True)]
            branch += [Multiplied(gate, []), *conv_norm(width, width, 1)]
            shortcut = conv_norm(before, width, 1, 2) if stride == 2 else []
            layers += [Added(shortcut, branch), nn.ReLU(True)]
            before = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, 1000))


class VisionTransformer(Module):
    """ViT-Ti/16, on images of up to 224 x 224."""

    def __init__(self, width: int = 192) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(1, 197, width))
        layer = nn.TransformerEncoderLayer(
            width, 3, 4 * width, activation="gelu", batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, 12, nn.LayerNorm(width), False)
        self.head = nn.Linear(width, 1000)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.size(0), -1, -1), x], 1)
        return self.head(self.encoder(x + self.positions[:, : x.size(1)])[:, 0])


def upscaler() -> Any:
    """It gives an image of three times the height and width."""
    layers = [nn.Conv2d(3, 32, 5, 1, 2), nn.PReLU(32), nn.Conv2d(32, 32, 3, 1, 1), nn.Tanh()]
    return nn.Sequential(*layers, nn.Conv2d(32, 27, 3, 1, 1), nn.PixelShuffle(3), nn.Sigmoid())


def audio_network() -> Any:
    layers = [nn.Conv1d(1, 64, 80, 4), nn.BatchNorm1d(64), nn.ReLU()]
    for dilation in (1, 2, 4, 8):
        halves = [nn.ZeroPad1d((2 * dilation, 0)), nn.Conv1d(64, 128, 3, dilation=dilation)]
        layers += [Added([], [*halves, nn.GLU(1), nn.Conv1d(64, 64, 1)]), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(64, 35))


def volume_network() -> Any:
    def stage(before: int, after: int, stride: int = 1) -> list[Any]:
        conv = nn.Conv3d(before, after, 3, stride, 1)
        return [conv, nn.InstanceNorm3d(after, affine=True), nn.LeakyReLU()]

    deeper = [*stage(16, 32, 2), *stage(32, 32), nn.ConvTranspose3d(32, 16, 2, 2)]
    layers = [*stage(1, 16), Joined([], deeper), *stage(32, 16)]
    return nn.Sequential(*layers, nn.Conv3d(16, 3, 1), nn.Softmax(1))


def perceptron() -> Any:
    layers = []
    for before, after in itertools.pairwise((100, 512, 256, 128)):
        layers += [nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(128, 10))


class Tagger(Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(80, 256, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(512, 40)

    def forward(self, x):
        return F.log_softmax(self.head(self.lstm(x)[0]), -1)


BY_PIXELS = (1, 3, 64, 64), (1, 3, 224, 224), (1, 3, 701, 715)
BY_BATCH = (1, 3, 64, 64), (1, 3, 224, 224), (10, 3, 224, 224)

# Each network with a small input, a usual one, and one of ten times that.
NETWORKS = {
    "DenseNet-121": (vision_models().densenet121, BY_BATCH),
    "ShuffleNetV2": (vision_models().shufflenet_v2_x1_0, BY_PIXELS),
    "SqueezeNet": (vision_models().squeezenet1_1, BY_PIXELS),
    "RegNetY-400MF": (regnet_y_400mf, BY_BATCH),
    "ViT-Ti": (VisionTransformer, BY_BATCH),
    "upscaler": (upscaler, ((1, 3, 32, 32), (1, 3, 270, 480), (1, 3, 854, 1518))),
    "audio": (audio_network, ((1, 1, 1600), (1, 1, 16_000), (1, 1, 160_000))),
    "3-D": (volume_network, ((1, 1, 8, 16, 16), (1, 1, 32, 48, 48), (1, 1, 80, 96, 96))),
    "MLP": (perceptron, ((1, 100), (256, 100), (2560, 100))),
    "LSTM": (Tagger, ((1, 10, 80), (4, 100, 80), (40, 100, 80))),
}


def small_perceptron() -> Any:
    return nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 10))


def small_convolutional() -> Any:
    layers = []
    for before, after in itertools.pairwise((3, 32, 64, 128)):
        layers += [*conv_norm(before, after, 3), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(2048, 10))


# cpp/api_bench.cpp has the same two, and tells them by their input's rank.
TRAINED = {
    "MLP": (small_perceptron, ((8, 16), (4096, 16))),
    "CNN": (small_convolutional, ((2, 3, 32, 32), (32, 3, 32, 32), (320, 3, 32, 32))),
}
