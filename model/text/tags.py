"""A label for each token, said in words: the tagged spans of a text, or the transcript of a clip."""

from itertools import groupby

from headscope.model.text.tokens import Passage

BLANK, SPACE = "∅", "␣"  # of a speech model that labels each frame
UNTAGGED = ("O", BLANK, SPACE)
MOST_NAMED = 40


def tagged(passage: Passage, labels: list[str]) -> str:
    """A word has the tag of its first token. In the IOB scheme, `I-X` continues an X."""
    found: list[tuple[list[str], str]] = []
    before = ""
    for word, span in zip(passage.words, passage.spans("word"), strict=True):
        label = "O" if word.special else labels[span.start]
        mark, tag = label.split("-", 1) if label[1:2] == "-" else ("B", label)
        if mark in "IEL" and tag == before:
            found[-1][0].append(word.gap + word.label)
        elif label != "O":
            found.append(([word.label], tag))
        before = tag
    said = ", ".join(f"{''.join(words)}: {tag}" for words, tag in found[:MOST_NAMED])
    return said + f" and {len(found) - MOST_NAMED} more" * (len(found) > MOST_NAMED) or "Nothing is tagged."


def transcript(labels: list[str]) -> str:
    """As CTC reads them: a run of one letter counts once, and a blank only separates two runs."""
    letters = (label for label, _ in groupby(labels) if label != BLANK and not label.startswith("<"))
    return "".join(letters).replace(SPACE, " ").strip() or "Nothing is heard."
