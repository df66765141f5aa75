"""The same experiment on many examples: means with their intervals."""
