"""The two small languages: sentences with a pronoun to resolve, and English with its French."""

from random import Random
from typing import NamedTuple


class Pair(NamedTuple):
    source: list[str]
    answer: list[str]
    combination: str  # what is either trained on or held out, never both


def _words(text: str) -> list[str]:
    return text.split()


THINGS = _words(
    "trophy suitcase box bag book bottle basket ball lamp chair table drawer car truck boat bicycle piano "
    "cupboard guitar vase statue shelf crate barrel bucket parcel camera clock mirror robot sofa tent"
)
MODIFIERS = _words("old new red blue brown green")
ADVERBS = _words("too very so")
# What links two things, then the adjectives that describe the first, and those that describe the second.
# Any thing stands in either place and some adjectives describe either, so only the whole sentence tells.
RELATIONS = [
    ("didn't fit in", "big large wide", "small little narrow"),
    ("got stuck in", "big large wide", "small little narrow"),
    ("couldn't hold", "small little", "big large"),
    ("crushed", "heavy hard", "soft fragile"),
    ("couldn't lift", "weak", "heavy"),
    ("overtook", "fast quick", "slow"),
]
PRONOUN_WORDS = [
    *THINGS,
    *MODIFIERS,
    *ADVERBS,
    *_words("the because it was"),
    *(word for relation in RELATIONS for part in relation for word in part.split()),
]


def pronoun(random: Random) -> Pair:
    """Whole pairs of things are held out, in either order."""
    things, meant = random.sample(THINGS, 2), random.randrange(2)
    link, *adjectives = random.choice(RELATIONS)
    first, second = (f"the {_maybe(random, MODIFIERS, 0.3)} {thing}" for thing in things)
    quality = f"{_maybe(random, ADVERBS, 0.7)} {random.choice(adjectives[meant].split())}"
    sentence = f"{first} {link} {second} because it was {quality}"
    return Pair(sentence.split(), [things[meant]], " ".join(sorted(things)))


def _maybe(random: Random, words: list[str], chance: float) -> str:
    return random.choice(words) if random.random() < chance else ""


def _table(text: str) -> dict[str, list[str]]:
    return {english: french for english, *french in map(str.split, text.split(","))}


# No French noun here starts with a vowel, so no article is elided.
MASCULINE = _table("cat chat, dog chien, book livre, horse cheval, boy garçon, boat bateau, garden jardin")
FEMININE = _table("house maison, car voiture, door porte, girl fille, flower fleur, cow vache, table table")
ARTICLES = _table("the le la, a un une, my mon ma, this ce cette")
BEFORE = _table("small petit petite, big grand grande, pretty joli jolie, good bon bonne")
AFTER = _table(
    "red rouge rouge, black noir noire, white blanc blanche, green vert verte, blue bleu bleue, "
    "yellow jaune jaune"
)
VERBS = _table("sees voit, likes aime, finds trouve, wants veut, watches regarde, draws dessine")
VERDICTS = _table("good bien, bad mauvais, easy facile, difficult difficile, important important, true vrai")
DEGREES = _table("very très, too trop, really vraiment, quite assez")
_LEXICON = (MASCULINE, FEMININE, ARTICLES, BEFORE, AFTER, VERBS, VERDICTS, DEGREES)
ENGLISH_WORDS = ["is", *(english for table in _LEXICON for english in table)]
FRENCH_WORDS = ["est", "c'est", *(word for table in _LEXICON for forms in table.values() for word in forms)]

Phrase = tuple[list[str], list[str]]  # English, French


def translation(random: Random) -> Pair:
    """Whole sentences are held out."""
    subject, feminine = _noun_phrase(random)
    this_is, degree = (["this", "is"], ["c'est"]), _pick(random, DEGREES, chance=0.7)
    forms: list[list[Phrase]] = [
        [subject, _pick(random, VERBS), _noun_phrase(random)[0]],
        [subject, (["is"], ["est"]), degree, _pick(random, BEFORE | AFTER, feminine)],
        [this_is, subject],
        [this_is, degree, _pick(random, VERDICTS)],
        [subject],
    ]
    (phrases,) = random.choices(forms, [10, 4, 2, 2, 1])
    english, french = ([word for phrase in phrases for word in phrase[side]] for side in (0, 1))
    return Pair(english, french, " ".join(english))


def _noun_phrase(random: Random) -> tuple[Phrase, bool]:
    feminine = random.random() < 0.5
    noun, article = _pick(random, FEMININE if feminine else MASCULINE), _pick(random, ARTICLES, feminine)
    size, colour = _pick(random, BEFORE, feminine, 0.3), _pick(random, AFTER, feminine, 0.5)
    english = article[0] + size[0] + colour[0] + noun[0]
    french = article[1] + size[1] + noun[1] + colour[1]  # a colour follows its noun
    return (english, french), feminine


def _pick(random: Random, table: dict[str, list[str]], feminine: bool = False, chance: float = 1) -> Phrase:
    english = _maybe(random, list(table), chance)
    return ([english], [table[english][feminine]]) if english else ([], [])
