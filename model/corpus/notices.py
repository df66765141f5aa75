"""The rows of a long job that were skipped or cut, by their lines."""

from collections.abc import Sequence

from headscope.model.schema import Result

MOST_NAMED = 100


class Notice(Result):
    line: int
    reason: str


class Notices(Result):
    count: int = 0
    first: list[Notice] = []
    """Up to a hundred of them."""

    @classmethod
    def of(cls, notices: Sequence[Notice]) -> Notices:
        return cls(count=len(notices), first=sorted(notices, key=lambda each: each.line)[:MOST_NAMED])

    def plus(self, other: Notices) -> Notices:
        first = Notices.of([*self.first, *other.first]).first
        return Notices(count=self.count + other.count, first=first)
