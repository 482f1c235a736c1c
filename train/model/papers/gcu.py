"""The graph convolutional unit (Context, eq. 5-6 and algorithm 1)."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hullspot.kernels.gcu import GRAPHS, VERTICES

_SIGMA_START = (0.3, 0.95)  # A narrower start lets one idle channel decide every pixel.
_CLUSTERED = 4096


class Assignment(nn.Module):
    """Shares each pixel among the vertices of both graphs (eq. 5), and sums the features of each vertex."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.rand(VERTICES, channels))
        self.spread = nn.Parameter(torch.ones(VERTICES, channels))

    @property
    def sigma(self) -> Tensor:
        return self.spread.sigmoid()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """[B, C, H, W] -> shares [B, V, HW], weighted sums [B, V, C] and masses [B, V]."""
        # Multiplied out, the distance is a convolution on x² and x, and HW x V x C is never built.
        precision = self.sigma**-2
        square, linear = (-0.5 * precision)[..., None, None], (self.centres * precision)[..., None, None]
        constant = (-0.5 * self.centres.square() * precision).sum(1)
        logits = functional.conv2d(features * features, square) + functional.conv2d(features, linear, constant)
        shares = torch.cat([graph.softmax(1) for graph in logits.flatten(2).split(GRAPHS, 1)], 1)
        return shares, shares @ features.flatten(2).transpose(1, 2), shares.sum(2)

    @torch.no_grad()
    def cluster(self, features: Tensor) -> None:
        """Start the centres and sigma from K-means on some features [B, C, H, W]."""
        pixels = features.permute(0, 2, 3, 1).flatten(0, 2).float().cpu()
        pixels = pixels[torch.randperm(len(pixels))[:_CLUSTERED]]
        cv2.setRNGSeed(0)
        stop, clusters = (cv2.TERM_CRITERIA_MAX_ITER, 20, 0.0), []
        for count in GRAPHS:
            nearest = cv2.kmeans(pixels.numpy(), count, np.empty(0), stop, 1, cv2.KMEANS_PP_CENTERS)[1].ravel()
            clusters += [pixels[nearest == vertex] for vertex in range(count)]
        self.centres.copy_(torch.stack([cluster.mean(0) for cluster in clusters]))
        deviations = torch.stack([cluster.std(0, correction=0) for cluster in clusters])
        self.spread.copy_(deviations.clamp(*_SIGMA_START).logit())


class GraphUnit(nn.Module):
    """Adds to each pixel the context of the vertices that it belongs to."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.assignment = Assignment(channels)
        self.graphs = nn.ModuleList(nn.Linear(channels, channels, bias=False) for _ in GRAPHS)

    def forward(self, features: Tensor) -> Tensor:
        # The distances overflow and cancel in half precision.
        with torch.autocast(features.device.type, enabled=False):
            shares, sums, masses = self.assignment(features.float())
            # A vertex that holds next to no pixel fades out, where eq. 6 would divide by zero.
            masses = masses.unsqueeze(2)
            residuals = (sums - masses * self.assignment.centres) / (masses + 1e-2) / self.assignment.sigma
            vertices = residuals / (residuals.square().sum(2, keepdim=True) + 1e-2).sqrt()
            each = zip(self.graphs, vertices.split(GRAPHS, 1), strict=True)
            mixed = torch.cat([weights(z @ z.transpose(1, 2) @ z).relu() for weights, z in each], 1)
            context = (shares.transpose(1, 2) @ mixed).transpose(1, 2).reshape(features.shape)
        return features + context.to(features.dtype)
