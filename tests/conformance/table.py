"""docs/architectures.md, from the outcomes of a whole run."""

import re

import transformers
from conformance.trial import JOBS, NOT_ITS_JOB, REFUSED, RIGHT, WRONG

KINDS = {"text": "Text", "image-text": "Image and text", "vision": "Vision", "audio": "Audio"}
_MARKS = {RIGHT: "✓", REFUSED: "no", NOT_ITS_JOB: "–", WRONG: "**wrong**"}
_OPENING = """# Architectures

`./run conformance` writes this page. It builds a tiny random model of each architecture in transformers {version},
and compares six jobs with the stock model's own eager pass.
[Models](models.md#what-was-checked) explains the comparisons.

A ✓ means that the job was right, “no” that it was refused with the cause given here, and a dash that the job
does not apply to the model. The counts are of architectures that have attention. Those marked “text only” also read
pictures or sound, and were tried on a text alone.
"""


def page(found):
    tried = {name: each for name, each in sorted(found.items()) if each}
    lines = [_OPENING.format(version=transformers.__version__)]
    lines += _table(
        ["Kind", "Architectures", "Attention is right", "Every job is right", "Tried on text only", "Wrong"],
        [
            _counts(title, [each for each in tried.values() if each["kind"] == kind])
            for kind, title in KINDS.items()
        ],
    )
    for kind, title in KINDS.items():
        rows = [_row(name, each) for name, each in tried.items() if each["kind"] == kind]
        lines += [f"## {title}\n", *_table(["Architecture", *map(str.capitalize, JOBS), "Cause"], rows)]
    untried = ", ".join(sorted(found.keys() - tried.keys()))
    return "\n".join(
        [
            *lines,
            "## Not tried\n",
            "No tiny stock model of these runs on a text, a picture or a clip. Most are parts of other models, need "
            f"another library or other inputs, or have a default config that cannot be shrunk: {untried}.\n",
        ]
    )


def _counts(title, outcomes):
    wrong = sum(any(each[job][0] == WRONG for job in JOBS) for each in outcomes)
    own = [each for each in outcomes if each["attends"]]
    drawn = sum(each["run"][0] == RIGHT for each in own)
    whole = sum(all(each[job][0] in (RIGHT, NOT_ITS_JOB) for job in JOBS) for each in own)
    shares = (f"{count} ({count / len(own):.0%})" for count in (drawn, whole))
    return title, len(own), *shares, sum(bool(each.get("text_only")) for each in own), wrong


def _cause(name, refusal):
    """A refusal's first sentence, with "it" for the model's name."""
    text = " ".join(refusal.split()).replace(f"The attention of {name}", "Its attention")
    return re.sub(rf"\b{re.escape(name)}\b", "it", text, count=1).split(". ")[0]


def _row(name, outcomes):
    causes = {_cause(name, outcomes[job][1]): None for job in JOBS}
    said = ". ".join(cause[0].upper() + cause[1:] for cause in causes if cause)
    return (
        name + " (text only)" * bool(outcomes.get("text_only")),
        *(_MARKS[outcomes[job][0]] for job in JOBS),
        said,
    )


def _table(header, rows):
    return [*("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)), ""]
