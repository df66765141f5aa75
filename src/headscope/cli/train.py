def train() -> None:
    """Train a built-in model."""
