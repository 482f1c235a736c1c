"""Checks that TensorRT builds a model's float graph. tensorrt-rtx does so without a GPU.

pip install tensorrt-rtx && python -m benches.tensorrt_build MODEL
"""

import argparse
from pathlib import Path

import onnx
import tensorrt_rtx as trt

from hullspot.export.pairs import without_pairs
from hullspot.runtime.backends.contract import INPUT_NAME


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("model", type=Path)
    graph = without_pairs(onnx.load(arguments.parse_args().model))
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network, config, profile = (
        builder.create_network(),
        builder.create_builder_config(),
        builder.create_optimization_profile(),
    )
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph.SerializeToString()):
        raise SystemExit(str(parser.get_error(0)))
    profile.set_shape(INPUT_NAME, (1, 32, 32, 3), (1, 640, 640, 3), (4, 1280, 1280, 3))
    config.add_optimization_profile(profile)
    if (engine := builder.build_serialized_network(network, config)) is None:
        raise SystemExit("the build failed")
    print(f"tensorrt-rtx {trt.__version__} built an engine of {engine.nbytes / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
