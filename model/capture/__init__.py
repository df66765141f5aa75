"""Traces of models that Headscope did not load."""
