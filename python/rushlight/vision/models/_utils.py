"""Features from the middle of a model. The module has torchvision's name, which programs import."""

from collections import OrderedDict
from collections.abc import Mapping

from rushlight import Tensor, nn


class IntermediateLayerGetter(nn.ModuleDict):
    """Runs a model's children in turn, and gives the outputs of `return_layers` under new names."""

    def __init__(self, model: nn.Module, return_layers: Mapping[str, str]) -> None:
        children = list(model.named_children())
        places = [place for place, (name, _) in enumerate(children) if name in return_layers]
        if not 0 < len(places) == len(return_layers):
            raise ValueError(f"the model lacks one of the children {list(return_layers)}")
        super().__init__(children[: places[-1] + 1])
        self.return_layers = dict(return_layers)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = OrderedDict()
        for name, layer in self.items():
            x = layer(x)
            if name in self.return_layers:
                outputs[self.return_layers[name]] = x
        return outputs
