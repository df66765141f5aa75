"""Text to token ids, and token ids back to something a person can read."""
