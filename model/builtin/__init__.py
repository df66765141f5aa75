"""Small models of our own, which need no network."""
