"""From a checkpoint to a static, checked ONNX model."""
