"""Awkward inputs for each kernel, and what its twin makes of them."""

from dataclasses import dataclass

import numpy as np

from hullspot.kernels import correlation, gcu

TWINS = {
    "correlate": correlation.correlate,
    "correlate_with_head": correlation.correlate_with_head,
    "assign_vertices": gcu.assign_vertices,
}


@dataclass(frozen=True)
class Case:
    name: str
    half: bool
    shape: tuple  # of the features
    sizes: tuple = ()  # classes, the kernel's side, and the head's outputs
    offset: int = 0  # values by which the tensors miss their alignment
    level: float = 0  # added to features and centres alike. At 300 their squares overflow FP16, and cancel in FP32.

    def __str__(self):
        return "-".join(map(str, [self.name, f"fp{32 >> self.half}", *self.shape, *self.sizes, self.offset]))

    def inputs(self):
        rng, channels = np.random.default_rng([*self.shape, *self.sizes]), self.shape[1]
        features = (rng.normal(size=self.shape) + self.level).astype(np.float16 if self.half else np.float32)
        if self.name == "assign_vertices":
            # Vertices so near each other that no softmax is all on one.
            centres, sigma = rng.normal(size=(2, 12, channels)) / np.sqrt(channels + 9)
            constants = [centres + self.level, np.exp(sigma / 2)]
        else:
            classes, side, *head = self.sizes
            constants = [rng.normal(size=(classes, channels, side, side)) / side]
            constants += [rng.normal(size=(*head, channels)) / np.sqrt(channels), rng.normal(size=head)] if head else []
        return [features, *(constant.astype(np.float32) for constant in constants)]

    @property
    def result_type(self):
        return np.float16 if self.half and self.name != "assign_vertices" else np.float32

    def expected(self):
        results = TWINS[self.name](*self.inputs())
        return results if isinstance(results, tuple) else (results,)

    def check(self, results):
        """FP16 results may be off by their own rounding, and no more: the sums are kept in FP32."""
        for result, expected in zip(results, self.expected(), strict=True):
            assert (result.dtype, result.shape) == (self.result_type, expected.shape)
            slack = (1e-4 if self.name == "assign_vertices" else 5e-6) * np.abs(expected).max()
            rounding = np.finfo(self.result_type).eps / 2
            np.testing.assert_allclose(result, expected, rounding, slack, equal_nan=False, err_msg=str(self))


def _correlations(name, *head):
    for half in (False, True):
        for side in range(1, 8):
            yield Case(name, half, (2, 5, 7, 16) if (side + half) % 2 else (2, 5, 9, 13), (2, side, *head))
        yield Case(name, half, (1, 1, 1, 1), (1, 7, *head))
        yield Case(name, half, (1, 3, 4, 8), (2, 3, *head), offset=1)


CASES = [
    *_correlations("correlate"),
    *_correlations("correlate_with_head", 3),
    Case("correlate", True, (3, 11, 17, 24), (3, 3)),
    Case("correlate_with_head", True, (1, 131, 11, 12), (2, 3, 19)),
    Case("correlate_with_head", False, (2, 64, 33, 1), (1, 5, 16)),
    *(
        Case("assign_vertices", half, shape)
        for half in (False, True)
        for shape in [(1, 1, 1, 1), (2, 5, 7, 9), (1, 127, 8, 8), (1, 128, 5, 13), (2, 261, 6, 22)]
    ),
    Case("assign_vertices", True, (1, 9, 4, 8), offset=1),
    Case("assign_vertices", True, (1, 40, 8, 9), level=300),
]
# More work than a GPU has blocks for. The simulator would take minutes over these.
LARGE_CASES = [
    Case("correlate", True, (2, 67, 130, 136), (2, 3)),
    Case("correlate_with_head", True, (2, 67, 130, 132), (3, 3, 30)),
    Case("assign_vertices", True, (2, 33, 181, 183)),
]
