"""Questions answered from a Trace, without running the model again."""
