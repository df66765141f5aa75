"""Pictures and sound, as tokens."""
