"""From a name to a checked, ready model. Only this package imports transformers."""
