"""What the built-in models learn. Only answers are ever supervised, never attention."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple
from zlib import crc32

from headscope.model.builtin import grammars
from headscope.model.builtin.grammars import Pair
from headscope.model.builtin.recipe import Recipe, TaskName
from headscope.model.builtin.vocabulary import Vocabulary
from headscope.model.catalogue import TROPHY, Architecture, Example
from headscope.model.errors import InputError

WINDOW = 32  # characters of a text that are read at once
MIN_TEXT = 400
MAX_CHARACTERS = 200  # different ones
LETTERS = list("abcdefghijklmnop")
REPEATED = (
    "lamp river seven cloud fox apple stone green door moon bird salt rain king ship leaf drum wolf glass "
    "star bread hill coin snow"
)
REPEAT_LENGTH = 24


class About(NamedTuple):
    title: str
    architecture: Architecture
    description: str


ABOUT: dict[TaskName, About] = {
    "reverse": About("Reverse", "seq2seq", "Write a row of letters backwards."),
    "copy": About("Copy", "seq2seq", "Write a row of letters again."),
    "sort": About("Sort", "seq2seq", "Put a row of letters in alphabetical order."),
    "translate": About("Translate", "seq2seq", "Translate a small English grammar into French."),
    "pronoun": About(
        "Resolve “it”", "encoder", "Repeat a sentence, with “it” replaced by the thing that it stands for."
    ),
    "repeat": About("Continue a repetition", "decoder", "Continue a row of words that has begun to repeat."),
    "text": About("Your own text", "decoder", "Predict the next character of a text that you paste."),
}
_REARRANGE: dict[str, Callable[[list[str]], list[str]]] = {
    "copy": list,
    "reverse": lambda letters: letters[::-1],
    "sort": sorted,
}


@dataclass(frozen=True)
class Task:
    vocabulary: Vocabulary
    longest: int  # tokens that a stack reads in training
    draw: Callable[[Random, bool], Pair]  # an example to train on, or a held-out one
    shown: Pair  # held out; its attention is drawn as training goes on
    examples: list[Example]
    exact: bool = True  # whether an answer counts only when every token of it is right


def vocabulary_for(task: TaskName, words: list[str]) -> Vocabulary:
    architecture = ABOUT[task].architecture
    return Vocabulary(
        words,
        characters=task == "text",
        opens=architecture == "decoder",
        closes=architecture == "seq2seq",
        asked="it" if task == "pronoun" else None,
    )


def make_task(recipe: Recipe) -> Task:
    vocabulary = partial(vocabulary_for, recipe.task)
    match recipe.task:
        case "text":
            return _text(recipe.text)
        case "pronoun":
            shown = Pair(TROPHY.lower().split(), ["trophy"], "suitcase trophy")
            texts = {
                "Too big": TROPHY,
                "Too small": TROPHY.replace("big", "small"),
                "The other way round": "The suitcase couldn't hold the trophy because it was too big",
                "A race": "The red car overtook the old truck because it was so slow",
            }
            return _generated(vocabulary(grammars.PRONOUN_WORDS), 14, grammars.pronoun, shown, texts)
        case "translate":
            text, french = (
                "the black cat sees a small white house",
                "le chat noir voit une petite maison blanche",
            )
            shown = Pair(text.split(), french.split(), text)
            texts = {
                "Four words to three": "this is very good",
                "Colours move": text,
                "Agreement": "my green car is too big",
            }
            words = grammars.ENGLISH_WORDS + grammars.FRENCH_WORDS
            return _generated(vocabulary(words), 10, grammars.translation, shown, texts)
        case "repeat":
            words = REPEATED.split()
            shown = Pair(words[:5] + words[:1], words[1:5], " ".join(words[:5]))
            texts = {
                "Repetition": " ".join(words[:5] + words[:4]),
                "After other words": "snow king door moon bird salt rain door moon",
            }
            return _generated(vocabulary(words), REPEAT_LENGTH, partial(_repetition, words), shown, texts)
        case _:
            draw = partial(_letters, _REARRANGE[recipe.task], recipe.length)
            letters = (list("headfongblic") if recipe.task == "sort" else LETTERS[:12])[: recipe.length]
            shown = Pair(letters, _REARRANGE[recipe.task](letters), " ".join(letters))
            return _generated(
                vocabulary(LETTERS), recipe.length + 1, draw, shown, {"Letters": shown.combination}
            )


def _generated(
    vocabulary: Vocabulary, longest: int, make: Callable[[Random], Pair], shown: Pair, texts: dict[str, str]
) -> Task:
    """One combination in eight is held out, by its hash; so are the one shown and the example sentences."""
    reserved = {shown.combination, *texts.values()}

    def draw(random: Random, held_out: bool) -> Pair:
        while True:
            pair = make(random)
            if held_out == (pair.combination in reserved or crc32(pair.combination.encode()) % 8 == 0):
                return pair

    examples = [Example(title=title, text=text) for title, text in texts.items()]
    return Task(vocabulary, longest, draw, shown, examples)


def _letters(rearrange: Callable[[list[str]], list[str]], longest: int, random: Random) -> Pair:
    letters = random.choices(LETTERS, k=random.randint(2, longest))
    return Pair(letters, rearrange(letters), " ".join(letters))


def _repetition(words: list[str], random: Random) -> Pair:
    """The lead-in and the period vary, so no fixed distance finds the answer: only matching words does."""
    lead, period = random.randint(0, 4), random.randint(3, 12)
    once = random.sample(words, lead + period)
    row = (once + once[lead:] * REPEAT_LENGTH)[:REPEAT_LENGTH]
    given = len(once) + 1  # up to the first word that comes again
    return Pair(row[:given], row[given:], " ".join(once[lead:]))


def _text(text: str) -> Task:
    """The last tenth is held out."""
    if len(text) < MIN_TEXT:
        raise InputError(f"The text has {len(text)} characters. Paste at least {MIN_TEXT} to learn from.")
    if len(set(text)) > MAX_CHARACTERS:
        raise InputError(
            f"The text has {len(set(text)):,} different characters and a model takes at most "
            f"{MAX_CHARACTERS}. Paste a text with fewer."
        )
    parts = text[: -len(text) // 10], text[-len(text) // 10 :]

    def draw(random: Random, held_out: bool) -> Pair:
        start = random.randint(0, len(parts[held_out]) - WINDOW)
        window = parts[held_out][start : start + WINDOW]
        return Pair([window[0]], list(window[1:]), window)

    shown = Pair([parts[1][0]], list(parts[1][1:16]), "")
    examples = [Example(title="Continue", text=parts[1][:16], max_new_tokens=16)]
    return Task(vocabulary_for("text", list(text)), WINDOW, draw, shown, examples, exact=False)
