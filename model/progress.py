"""Long work reports here. Whoever listens may stop the work by raising from the listener."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int = 0
    partial: object = None  # a piece of the result that is ready, such as a generated token


class Stopped(BaseException):
    """Nobody waits for this work any more. Not an Exception, so no handler mistakes it for a failure."""


Listener = Callable[[Progress], None]
listener: ContextVar[Listener] = ContextVar("listener", default=lambda _: None)


def report(stage: str, done: int = 0, total: int = 0, partial: object = None) -> None:
    listener.get()(Progress(stage, done, total, partial))


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    token = listener.set(new)
    try:
        yield
    finally:
        listener.reset(token)


@contextmanager
def step(stage: str, done: int, total: int) -> Iterator[None]:
    """One step of a larger job: reports from inside it are passed on as this step."""
    outer = listener.get()
    report(stage, done, total)
    with listening(lambda _: outer(Progress(stage, done, total))):
        yield


@contextmanager
def counted(stage: str, total: int) -> Iterator[None]:
    """Count the reports from inside a job, whatever their stages, as progress towards `total`."""
    outer, reports = listener.get(), count()
    with listening(lambda _: outer(Progress(stage, min(next(reports), total), total))):
        yield
