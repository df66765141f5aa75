"""A class that follows its lecturer."""

from headscope.app.classroom.invitation import kept_key, welcome

__all__ = ["kept_key", "welcome"]
