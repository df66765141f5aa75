"""A class that follows its lecturer."""

from fastapi import FastAPI


def welcome(app: FastAPI, port: int) -> str:
    """What `headscope serve --classroom` prints."""
    raise NotImplementedError
