"""CoNLL-U, the format of Universal Dependencies. Each sentence is a row, and its comments are its columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from headscope.model.tables.source import FileSource
from headscope.model.tables.table import HEADER_SEARCH_ROWS, Record, Table, TableOptions, column_question

_FIELDS = 10
_FIRST_WORD = re.compile(r"1(-\d+)?\t[^\t]+\t[^\t]+\t([A-Z]+|_)(\t[^\t]+){2}\t(\d+|_)(\t[^\t]+){3}")


def looks_like_conllu(start: Sequence[str]) -> bool:
    first = next((line for line in start if line.strip() and not line.startswith("#")), "")
    return bool(_FIRST_WORD.fullmatch(first))


def read_conllu(source: FileSource, options: TableOptions) -> Table:
    def records() -> Iterator[Record]:
        for filled, group in groupby(enumerate(source.lines(), 1), lambda each: bool(each[1].strip())):
            if filled and (record := _sentence(source, group)):
                yield record

    columns = list(
        {"text": None} | {name: None for each in islice(records(), HEADER_SEARCH_ROWS) for name in each.cells}
    )
    question = column_question(source.name, columns, options)
    return Table(source.name, "CoNLL-U", columns, options.find(columns), records, question, layout="conllu")


def _sentence(source: FileSource, lines: Iterator[tuple[int, str]]) -> Record | None:
    """Its text is the comment `text`, or else is put together from its words."""
    comments: dict[str, object] = {}
    words: list[str] = []
    first = covered = size = 0
    for number, line in lines:
        first = first or number
        source.check_in_memory(size := size + len(line), f"The sentence on line {first:,} of {source.name}")
        if line.startswith("#"):
            name, equals, value = line[1:].partition("=")
            comments |= {name.strip(): value} if equals else {}
            continue
        fields = line.rstrip("\n").split("\t")
        if len(fields) != _FIELDS or not (id := re.fullmatch(r"(\d{1,9})(?:([-.])(\d{1,9}))?", fields[0])):
            return Record(number, {}, "is not a word in CoNLL-U, which has a number and nine more fields")
        # "3-4" is one written word, whose parts follow. "3.1" is a word that is not written.
        if id[2] != "." and int(id[1]) > covered:
            covered = int(id[3] or id[1])
            words.append(fields[1] + " " * ("SpaceAfter=No" not in fields[-1]))
    return Record(first, {"text": "".join(words)} | comments) if words or "text" in comments else None
