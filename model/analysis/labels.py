"""The words around a grid of numbers. The page, pictures, CSV files and the terminal all use these."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from torch import Tensor

from headscope.model.core.edits import Block, Edit, ForceMask, PatchFrom, PositionsOff, Rescale, Silence
from headscope.model.core.trace import Trace
from headscope.model.schema import Kind, Level, Result
from headscope.model.text.tokens import Passage, Token

MOST_NAMED = 6  # edits in a caption, or tokens in an edit


class Heading(Result):
    title: str
    """The model and the subject."""
    subject: str
    """Such as "Head 8.10"."""
    notes: list[str]
    """Everything that stands between the model's own numbers and the picture, edits included."""


class Labels(Heading):
    row_title: str
    rows: list[str]
    column_title: str
    columns: list[str]

    def name_of(self, layer: int, column: int) -> str:
        """Of a cell in a grid whose rows are layers."""
        label = self.columns[column]
        if self.column_title == "Position":
            return f"{label}, layer {layer}"
        return f"{layer}.{label}" if label.isdigit() else f"{label} {layer}"

    def transposed(self) -> Self:
        swapped = {"rows": self.columns, "columns": self.rows}
        return self.model_copy(
            update=swapped | {"row_title": self.column_title, "column_title": self.row_title}
        )


class Table(NamedTuple):
    """A result as the page draws it."""

    labels: Labels
    values: Tensor  # [row, column]
    shown: Tensor  # false where a cell is blocked or has no value


class Tabular(Result):
    """A result that is drawn as a grid, and so can be saved as a table or a picture."""

    labels: Labels

    def table(self) -> Table:
        raise NotImplementedError


def shortened(text: str, most: int = 100) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def title_of(trace: Trace, kind: Kind, subject: str) -> str:
    return f"{trace.info.name}: {subject}" + (f", {kind} attention" if trace.target or trace.patches else "")


def row_label(token: Token, level: Level = "token") -> str:
    if not token.predicts:
        return token.label
    return f"▸ {token.predicts}" if level == "word" else f"{token.label} ▸ {token.predicts}"


def query_title(queries: Sequence[Token | None], level: Level) -> str:
    if not any(token and token.predicts for token in queries):
        return "Query (from)"
    return "Query: ▸ the steps that write a word" if level == "word" else "Query: reads ▸ writes"


def pooled_label(token: Token, label: str, pooled: int) -> str:
    """A pooled cell is named by its first token, with that token's index."""
    return label if pooled == 1 else f"{token.index} {label[:10]}…"


def run_notes(trace: Trace, kind: Kind) -> list[str]:
    """What sets this run apart from the model reading a text by itself."""
    edits = describe_edits(trace)
    more = f"; and {len(edits) - MOST_NAMED} more" * (len(edits) > MOST_NAMED)
    notes = [f"The model is edited: {'; '.join(edits[:MOST_NAMED])}{more}."] if edits else []
    if trace.rows and not trace.generation and kind != "encoder":
        notes.append("The output is pinned: it was given to the model, not written by it.")
    return notes


def describe_edits(trace: Trace) -> list[str]:
    return [describe_edit(edit, trace) for edit in trace.edits]


def describe_edit(edit: Edit, trace: Trace | None = None) -> str:
    """Only a blocked link needs the Trace, for its words."""
    if isinstance(edit, PositionsOff):
        return "Positions off" + (f" in the {edit.kind}" if edit.kind else "")
    where = "every layer" if edit.layer is None else f"layer {edit.layer}"
    if edit.head is not None:
        where = f"head {edit.head} of {where}" if edit.layer is None else f"head {edit.layer}.{edit.head}"
    if (trace.target or trace.patches) if trace else edit.kind:
        where += f" ({edit.kind})"
    match edit:
        case Silence():
            return f"Silence {where}" + " to its mean" * (edit.method == "mean")
        case PatchFrom():
            return f"Patch {where} from “{shortened(edit.text)}”"
        case Block():
            assert trace
            query, key = _name(trace.queries(edit.kind), edit.query), _name(trace.keys(edit.kind), edit.key)
            return f"Block {query} → {key} in {where}"
        case ForceMask():
            masks = {"window": f"Window of ±{edit.size}", "padding": f"Only the first {edit.size} keys"}
            return f"{masks.get(edit.shape, 'Causal mask')} in {where}"
        case Rescale():
            return f"{'No scaling' if edit.value == 1 else f'Scale × {edit.value:g}'} in {where}"


def _name(passage: Passage, indices: Sequence[int]) -> str:
    """The tokens of one word by that word, and others one by one."""
    chosen = sorted(set(indices))
    word = passage.tokens[chosen[0]].word
    if len(chosen) > 1 and chosen == list(passage.spans("word")[word]):
        return f"“{row_label(passage.words[word], 'word')}”"
    named = ", ".join(f"“{row_label(passage.tokens[index])}”" for index in chosen[:MOST_NAMED])
    return named + f" and {len(chosen) - MOST_NAMED} more" * (len(chosen) > MOST_NAMED)
