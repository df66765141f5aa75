"""Examples made by filling sentence frames from word lists. The sets that ship with Headscope are such files."""

import random
import re
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from headscope.model.errors import InputError, invalid_field
from headscope.model.examples.example import Example
from headscope.model.schema import Request

SETS = {path.stem: path for path in sorted(Path(__file__).with_name("sets").glob("*.toml"))}
MOST_CHARACTERS = 200_000  # TOML is slow to parse
TRIES = 20  # draws in a row that give nothing new, after which the lists count as used up
_SLOT = re.compile(r"\{(([^\W\d]+)\d{0,3})(?:\.(\d))?\}")

Word = Annotated[str, Field(min_length=1, max_length=200)]


class Template(Request):
    frames: list[Example] = Field(min_length=1, max_length=50)
    """Used in turn. `{name}` in any field draws from the list `name`, `{name2}` draws another of its words,
    and `{name.2}` is the second form of an entry such as `dog/dogs`. Each slot becomes a column."""
    lists: dict[Word, Annotated[list[Word], Field(min_length=1)]]
    count: int = Field(40, ge=1)
    """There are fewer where the lists do not give that many different texts."""
    seed: int = Field(0, ge=0, lt=2**53)

    @classmethod
    def parse(cls, text: str, name: str) -> Template:
        if len(text) > MOST_CHARACTERS:
            raise InputError(
                f"A template has at most {MOST_CHARACTERS:,} characters, and {name} has {len(text):,}. Use a table."
            )
        try:
            return cls.model_validate(tomllib.loads(text.replace("\xa0", " ")))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{name} is not a template in TOML: {error}.") from None
        except ValidationError as invalid:
            first = invalid.errors()[0]
            raise InputError(f"In {name}, {invalid_field(first, first['loc'])}") from None

    def longest(self) -> int:
        """The most characters that one example can have."""
        words = {name: max(map(len, each)) for name, each in self.lists.items()}
        frames = (each.model_dump_json(exclude_none=True) for each in self.frames)
        return max(len(each) + sum(words.get(slot[2], 0) for slot in _SLOT.finditer(each)) for each in frames)

    def examples(self) -> Iterator[Example]:
        rng, seen, misses = random.Random(self.seed), set[tuple[str, str | None]](), 0
        lists = {name: list(dict.fromkeys(words)) for name, words in self.lists.items()}
        while len(seen) < self.count and misses < TRIES * len(self.frames):
            example = _filled(self.frames[(len(seen) + misses // TRIES) % len(self.frames)], lists, rng)
            misses = misses + 1 if (key := (example.text, example.text_pair)) in seen else 0
            if not misses:
                seen.add(key)
                yield example.replace(line=len(seen))


def shipped(name: str) -> str:
    """A set's template, as TOML."""
    if name not in SETS:
        raise InputError(f"There is no file or set “{name}”. The sets are {', '.join(SETS)}.")
    return SETS[name].read_text("utf-8")


def _filled(frame: Example, lists: dict[str, list[str]], rng: random.Random) -> Example:
    texts = {name: value for name, value in frame if isinstance(value, str)}
    slots: dict[str, dict[str, None]] = {}
    for slot in _SLOT.finditer("\n".join(texts.values())):
        slots.setdefault(slot[2], {})[slot[1]] = None
    drawn: dict[str, str] = {}
    for name, own in slots.items():
        if len(words := lists.get(name, [])) < len(own):
            raise InputError(
                f"The template needs {len(own)} or more words in a list “{name}”, and has {len(words)}. Add some."
            )
        drawn |= zip(own, rng.sample(words, len(own)), strict=True)
    filled = {name: _SLOT.sub(partial(_form, drawn), text) for name, text in texts.items()}
    columns = {slot: word.split("/")[0] for slot, word in drawn.items() if slot not in Example.model_fields}
    return Example.model_validate(columns | dict(frame) | filled)


def _form(drawn: dict[str, str], slot: re.Match[str]) -> str:
    forms, number = drawn[slot[1]].split("/"), int(slot[3] or 1)
    if not 1 <= number <= len(forms):
        raise InputError(
            f"{slot[0]} asks for form {number} of “{drawn[slot[1]]}”. Part an entry's forms with “/”."
        )
    return forms[number - 1].strip()
