"""Build one prompt three ways from the same parts, and measure each."""

from itertools import accumulate
from time import perf_counter
from typing import Literal

from pydantic import Field

from headscope.model.errors import InputError
from headscope.model.loading.model import Model
from headscope.model.progress import step
from headscope.model.prompts.passages import separator, split, tidy
from headscope.model.prompts.question import Asked, Question, Short, ask, try_prompt
from headscope.model.prompts.retrieval import nearest
from headscope.model.running.prompt import prepare
from headscope.model.schema import Query, Result

Layout = Literal["assembled", "buried", "retrieved"]


class Parts(Query):
    instructions: Short = ""
    facts: Short
    """What the answer depends on. Where the document holds them too, they are taken out of it."""
    document_tokens: int = Field(2000, ge=0, le=8192)
    """The cap on the supporting passages, which are kept from the first on."""
    top_k: int = Field(3, ge=1, le=64)
    """Passages to retrieve."""


class Variant(Result):
    layout: Layout
    """`assembled`: instructions, documents, facts, question. `buried`: the facts in the middle of the
    documents. `retrieved`: only the passages nearest to the question, the nearest last."""
    prompt: str
    tokens: int
    has_facts: bool
    """Retrieval may miss them."""
    probability: float
    """Of `answer`."""
    written: str
    """What the model writes by itself."""
    seconds: float


class Assembly(Result):
    variants: list[Variant]
    notes: list[str]


def assemble(model: Model, retriever: Model, question: Question, parts: Parts) -> Assembly:
    facts, document = tidy(parts.facts), tidy(question.text)
    asked = ask(model, question.but(text=facts or ".", truncate=False))
    if not facts or asked.expected is None:
        raise InputError(
            "Prompts are compared by how likely they make the answer. Give the facts and the answer."
        )
    spans = split(document, question.unit)
    between = separator(document, spans)
    critical = [facts[slice(*span)] for span in split(facts, question.unit)]
    passages = [text for span in spans if (text := document[slice(*span)]) not in critical]

    sizes = accumulate(len(model.tokenizer.plain_ids(between + passage)) for passage in passages)
    kept = passages[: sum(size <= parts.document_tokens for size in sizes)]
    pool = [*passages, *critical]
    found = [pool[index] for index in reversed(nearest(retriever, question.question, pool, parts.top_k))]
    middle = len(kept) // 2
    bodies: dict[Layout, list[str]] = {
        "assembled": [between.join(kept), facts],
        "buried": [between.join([*kept[:middle], facts, *kept[middle:]])],
        "retrieved": [between.join(found)],
    }
    variants: list[Variant] = []
    for layout, body in bodies.items():
        with step("Trying each prompt", len(variants), len(bodies)):
            text = "\n\n".join(filter(None, [tidy(parts.instructions), *body]))
            variants.append(_measure(asked, layout, text, all(fact in text for fact in critical)))

    capped = (
        f"The cap keeps {len(kept):,} of {len(passages):,} supporting passages; retrieval chooses among all."
    )
    return Assembly(variants=variants, notes=[capped] if len(kept) < len(passages) else [])


def _measure(asked: Asked, layout: Layout, document: str, has_facts: bool) -> Variant:
    input, began = asked.input(document), perf_counter()
    probability, written = try_prompt(asked, document, input.output_ids or ())
    return Variant(
        layout=layout,
        prompt=input.text,
        tokens=len(prepare(asked.model, input).ids),
        has_facts=has_facts,
        probability=probability,
        written=written,
        seconds=perf_counter() - began,
    )
