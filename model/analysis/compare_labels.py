"""The words around a comparison: what each run is called, and the labels of their difference."""

from difflib import SequenceMatcher
from textwrap import shorten

from headscope.model.analysis.comparison import ComparedRun, Side
from headscope.model.analysis.labels import Labels, query_title, run_notes, title_of
from headscope.model.analysis.maps import subject_of, view_notes


def difference_labels(
    first: ComparedRun, second: ComparedRun, left: Side, right: Side, pooled: list[int]
) -> Labels:
    def paired(own: list[str], other: list[str]) -> list[str]:
        pairs = (
            dict.fromkeys(label for label in pair if label != "·") for pair in zip(own, other, strict=True)
        )
        return [" / ".join(pair) for pair in pairs]

    kind, subject = first.trace.kind(first.view.kind), f"{subject_of(first.view)}, second minus first"
    own, other = (run_notes(run.trace, run.trace.kind(run.view.kind)) for run in (first, second))
    notes = [
        f"First: {left.name}.",
        f"Second: {right.name}.",
        *view_notes(first.view, pooled, [left.hidden_share, right.hidden_share]),
        *(f"{'Both runs' if note in other else 'First run'}: {note[0].lower()}{note[1:]}" for note in own),
        *(f"Second run: {note[0].lower()}{note[1:]}" for note in other if note not in own),
    ]
    titles = query_title([*left.queries, *right.queries], first.view.level), "Key (to)"
    return Labels(
        title=title_of(first.trace, kind, subject),
        subject=subject,
        notes=notes,
        row_title=titles[first.view.transpose],
        rows=paired(left.labels.rows, right.labels.rows),
        column_title=titles[not first.view.transpose],
        columns=paired(left.labels.columns, right.labels.columns),
    )


def name_against(run: ComparedRun, other: ComparedRun) -> str:
    """Everything in which a run differs from the other."""
    kind, other_kind = (each.trace.kind(each.view.kind) for each in (run, other))
    own_words, other_words = (each.trace.source.text.split() for each in (run, other))
    changes = SequenceMatcher(None, own_words, other_words, autojunk=False).get_opcodes()
    changed = " … ".join(" ".join(own_words[i:j]) for how, i, j, *_ in changes if how != "equal" and j > i)
    edited = "edited" if run.trace.edits else "unedited"
    other_model = run.trace.info.name != other.trace.info.name
    differences = {
        run.trace.info.name: other_model,
        subject_of(run.view).lower(): other_model or subject_of(run.view) != subject_of(other.view),
        f"{kind} attention": kind != other_kind and bool(run.trace.target),
        f"“{shorten(changed or ' '.join(own_words), 60, placeholder='…')}”": own_words != other_words,
        edited: bool(run.trace.edits) != bool(other.trace.edits),
    }
    return ", ".join(part for part, differs in differences.items() if differs) or f"the same text, {edited}"
