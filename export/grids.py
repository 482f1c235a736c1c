"""The INT8 step sizes of weights and activations.

ONNX Runtime's quantiser does not serve here: it removes the ReLUs, which the float graph needs, and takes each
weight step from the largest weight alone, which leaves more than twice the error.
"""

import numpy as np

from hullspot.export.activity import Activity

Grid = tuple[np.ndarray, np.ndarray]  # the step and the zero point
# Every pixel keeps its value. At a step of exactly 1, OpenVINO drops the pair and runs the first layer in float.
PIXEL_GRID = np.array(1.0001), np.array(0, np.uint8)
# x86 without VNNI sums pairs of products in 16 bits, which 8-bit weights overflow. Depth-wise kernels widen first.
_DENSE_STEPS, _DEPTHWISE_STEPS = 64, 127
_STRETCHES = np.linspace(1, 1.1, 24, dtype=np.float32)


def activation_grid(activity: Activity) -> Grid:
    low, high = min(activity.low.min(), 0), max(activity.high.max(), 1e-3)
    step = (high - low) / 255
    return np.array(step), np.array(round(-low / step), np.uint8)


def weight_grid(weight: np.ndarray, inputs: Activity) -> Grid:
    """For each filter, the step whose rounding errors disturb its output least.

    Most of the harm is an offset, from inputs whose mean is not zero. Among steps that differ slightly there is one
    for which the errors nearly cancel, so the float weights and biases need no correction.
    """
    taps, depthwise = weight.reshape(*weight.shape[:2], -1), weight.shape[1] == 1
    mean, variance = (values[:, None] if depthwise else values for values in (inputs.mean, inputs.variance))
    finest = np.maximum(np.abs(taps).max((1, 2)) / (_DEPTHWISE_STEPS if depthwise else _DENSE_STEPS), 1e-7)

    def disturbance(steps: np.ndarray) -> np.ndarray:
        errors = np.round(taps / steps[:, None, None]) * steps[:, None, None] - taps
        together, apart = np.einsum("oit->oi", errors), np.einsum("oit,oit->oi", errors, errors)
        # Neighbouring pixels are taken to be half correlated.
        return (together * mean).sum(1) ** 2 + ((together**2 + apart) / 2 * variance).sum(1)

    best = np.argmin([disturbance(finest * stretch) for stretch in _STRETCHES], 0)
    return finest * _STRETCHES[best], np.zeros(len(weight), np.int8)
