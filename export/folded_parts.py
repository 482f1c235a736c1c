"""The papers' parts for a fixed set of classes: standard ops on the CPU and in ONNX, and our kernels on CUDA."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional

from hullspot.train.model.papers.correlation import Correlation
from hullspot.train.model.papers.gcu import Assignment


class FoldedCorrelation(nn.Module):
    """The support kernels and the head that reads their maps, as one convolution."""

    def __init__(self, correlation: Correlation, kernels: Tensor) -> None:
        super().__init__()
        self.kernels, self.weight, self.bias = nn.Parameter(kernels), correlation.weight, correlation.bias
        self.dense_weight, self.dense_bias = map(nn.Parameter, correlation.as_convolution(kernels))
        self._window = kernels.shape[-1]

    def forward(self, features: Tensor, _: None) -> Tensor:
        if features.is_cuda and self._window > 1:
            from hullspot.kernels.torch_ops import correlate_with_head

            return correlate_with_head(features, self.kernels, self.weight, self.bias)
        return functional.conv2d(features, self.dense_weight, self.dense_bias, padding=self._window // 2)


class FoldedAssignment(Assignment):
    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment.centres.shape[1])
        self.load_state_dict(assignment.state_dict())

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if features.is_cuda:
            from hullspot.kernels.torch_ops import assign_vertices

            return assign_vertices(features, self.centres, self.sigma)
        return super().forward(features)


class Constants(nn.Module):
    """Stands in for the support side of the relation heads, with what it gave."""

    def __init__(self, terms: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.terms = nn.ParameterDict(dict(terms))

    def forward(self, _: None) -> dict[str, Tensor]:
        return dict(self.terms.items())
