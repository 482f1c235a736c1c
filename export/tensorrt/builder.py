"""The calls to TensorRT's builder. They run in a process of their own, because TensorRT may abort.

python -m hullspot.export.tensorrt.builder LIBRARY, in a folder that holds the files named below.
"""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from hullspot.core.errors import HullspotError
from hullspot.kernels.plugins import register_plugins
from hullspot.runtime.backends.tensorrt.library import RTX, failure, import_library, logger_of, started

GRAPH, CACHE, ENGINE, MESSAGE = "graph.onnx", "timing.cache", "built.engine", "message.txt"
NEXT_STEP = "Try --precision fp32, a smaller --tile, or leaving out --plugins."


def build(trt: ModuleType, graph: bytes, timings: bytes) -> tuple[bytes, bytes]:
    """The engine, and the timing cache with what this build added."""
    logger = logger_of(trt)
    builder = started(trt.Builder, logger)
    register_plugins(trt)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        errors = [parser.get_error(index).desc() for index in range(parser.num_errors)]
        raise failure("TensorRT cannot read the graph", errors, NEXT_STEP)
    config = builder.create_builder_config()
    # TF32 is on by default. It has FP16's few digits, and would undo the choice of FP32 for what cancels.
    config.clear_flag(trt.BuilderFlag.TF32)
    if trt.__name__ == RTX:
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or the engine cannot be captured in a CUDA graph
    cache = _attach_cache(config, timings) or _attach_cache(config, b"")
    logger.errors.clear()
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise failure("TensorRT cannot build the engine", logger.errors, NEXT_STEP)
    return bytes(engine), bytes(config.get_timing_cache().serialize()) if cache else b""


def _attach_cache(config: Any, timings: bytes) -> Any:
    """The cache, which must outlive the build, or None if TensorRT refuses it."""
    cache = config.create_timing_cache(timings)
    return cache if cache is not None and config.set_timing_cache(cache, False) else None


def main() -> None:
    try:
        engine, timings = build(import_library(sys.argv[1]), Path(GRAPH).read_bytes(), Path(CACHE).read_bytes())
    except HullspotError as error:
        Path(MESSAGE).write_text(str(error), encoding="utf-8")
        sys.exit(1)
    Path(CACHE).write_bytes(timings)
    Path(ENGINE).write_bytes(engine)


if __name__ == "__main__":
    main()
