"""A class that follows its lecturer."""

from headscope.app.classroom.invitation import welcome

__all__ = ["welcome"]
