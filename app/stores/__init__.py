"""Which models a server has, and what visitors have sent it."""
