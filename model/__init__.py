"""The engine: tensors in, tensors out, and nothing of the web."""
