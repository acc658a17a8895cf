"""What the model families share."""

import re
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from rushlight import Tensor, nn
from rushlight.vision.models._weights import published

Model_co = TypeVar("Model_co", bound=nn.Module, covariant=True)


class Builder(Protocol[Model_co]):
    def __call__(self, weights: object = None, **options: Any) -> Model_co: ...


BUILDERS: dict[str, Builder[nn.Module]] = {}


def load_plainly(make: Callable[..., Model_co], options: dict[str, Any], state: Any) -> Model_co:
    model = make(**options)
    model.load_state_dict(state)
    return model


def builder(
    name: str, make: Callable[..., Model_co], load: Callable[..., Any] = load_plainly, **preset: Any
) -> Builder[Model_co]:
    """The function that makes one named member of a family.

    `load(make, options, state)` makes it from published weights.
    """

    def build(
        weights: object = None, *, pretrained: bool = False, progress: bool = True, **options: Any
    ) -> Model_co:
        if isinstance(weights, bool):  # The first argument was once `pretrained`.
            return build(pretrained=weights, progress=progress, **options)
        if pretrained and weights is not None:
            raise ValueError(f"{name}: 'pretrained' excludes 'weights'")
        chosen = next(iter(published(name))) if pretrained else published(name).verify(weights)
        if "progress" in preset:  # `make` downloads a part itself.
            options["progress"] = progress
        if chosen is None:
            return make(**preset | options)
        if options.get("num_classes") not in (None, count := len(chosen.meta["categories"])):
            raise ValueError(f"{name}: its weights have {count} classes; replace the last layer")
        model: Model_co = load(make, preset | options, chosen.get_state_dict(progress=progress))
        return model

    build.__name__ = build.__qualname__ = name
    build.__module__ = make.__module__
    build.__doc__ = (
        f'A new {name}, with published `weights` such as "DEFAULT", or else random ones.\n\n'
        "Options such as `num_classes` pass on to its class."
    )
    BUILDERS[name] = build
    return build


def load_renamed(
    pattern: str, replacement: str | Callable[[re.Match[str]], str]
) -> Callable[..., Any]:
    """A `load` for weights that were published with older keys."""

    def load(make: Callable[..., nn.Module], options: dict[str, Any], state: Any) -> nn.Module:
        renamed = {re.sub(pattern, replacement, key): value for key, value in state.items()}
        return load_plainly(make, options, renamed)

    return load


def initialize(
    model: nn.Module,
    linear: Callable[[Tensor], object] | None = None,
    conv: Callable[[Tensor], object] | None = None,
) -> None:
    """Redraws the weights of these kinds of layer, and zeroes their biases.

    By default convolutions get He's normal initialisation, and linear layers are left alone.
    """
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            (conv or _he_normal)(layer.weight)
        elif isinstance(layer, nn.Linear) and linear is not None:
            linear(layer.weight)
        else:
            continue
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def _he_normal(weight: Tensor) -> None:
    nn.init.kaiming_normal_(weight, mode="fan_out", nonlinearity="relu")


def small_normal(weight: Tensor) -> None:
    nn.init.normal_(weight, std=0.01)


def round_channels(channels: float, multiple: int = 8) -> int:
    """The nearest multiple, or the next one up if that would lose over a tenth."""
    rounded = max(int(channels / multiple + 0.5), 1) * multiple
    return rounded + multiple if rounded < 0.9 * channels else rounded


class PooledClassifier(nn.Module):
    """The shape of most families: `features`, `avgpool`, then `classifier` on the flat result."""

    features: nn.Sequential
    avgpool: nn.AdaptiveAvgPool2d
    classifier: nn.Sequential

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))
