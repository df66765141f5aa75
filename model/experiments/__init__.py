"""Questions answered by running the model many times."""
