"""Passages in, scores out: the model bundle, its ONNX sessions and the caches."""
