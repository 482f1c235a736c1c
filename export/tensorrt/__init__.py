"""From a model's float graph to a TensorRT engine."""
