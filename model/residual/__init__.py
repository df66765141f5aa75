"""The residual stream: what each part of a model writes to it, and what can be read from it."""
