"""The arithmetic of the lessons and exercises."""
