"""Build one prompt three ways from the same parts, and measure each."""

import re
from dataclasses import replace
from itertools import accumulate
from time import perf_counter
from typing import Literal

from pydantic import Field

from headscope.model.errors import InputError
from headscope.model.loading.model import Model
from headscope.model.progress import step
from headscope.model.prompts.passages import separator, split, tidy, without
from headscope.model.prompts.question import Asked, Question, Short, ask, longest_output, try_prompt
from headscope.model.prompts.retrieval import nearest
from headscope.model.running.prompt import prepare, token_limit
from headscope.model.running.run import run
from headscope.model.schema import Query, Result

JOINS = 8  # tokens that the breaks between a prompt's parts may take
Layout = Literal["assembled", "buried", "retrieved"]


class Parts(Query):
    instructions: Short = ""
    facts: Short
    """What the answer depends on. The document's sentence that holds a fact's words is taken out of it."""
    document_tokens: int = Field(2000, ge=0, le=8192)
    """The cap on the supporting passages, which are kept from the first on. It is lowered to fit the model."""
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
    critical = [facts[slice(*span)] for span in split(facts, "sentence")]
    document, reworded = _without_facts(document, critical)
    spans = split(document, question.unit)
    between, passages = separator(document, spans), [document[slice(*span)] for span in spans]

    def prompt_of(*body: str) -> str:
        return "\n\n".join(filter(None, [tidy(parts.instructions), *body]))

    room = token_limit(model) - longest_output(asked) - len(prepare(model, asked.input(prompt_of(facts))).ids)
    cap = min(parts.document_tokens, room - JOINS)
    sizes = accumulate(len(model.tokenizer.plain_ids(between + passage)) for passage in passages)
    kept = passages[: sum(size <= cap for size in sizes)]
    pool = [*passages, *critical]
    found = [pool[index] for index in reversed(nearest(retriever, question.question, pool, parts.top_k))]
    if len(model.tokenizer.plain_ids(between.join(found))) > room + len(model.tokenizer.plain_ids(facts)):
        raise InputError(
            f"The {len(found)} retrieved passages are more than {model.name} takes. "
            "Retrieve fewer, or split the document by sentence."
        )
    middle = len(kept) // 2
    prompts: dict[Layout, str] = {
        "assembled": prompt_of(between.join(kept), facts),
        "buried": prompt_of(between.join([*kept[:middle], facts, *kept[middle:]])),
        "retrieved": prompt_of(between.join(found)),
    }
    if asked.needs_placing:
        asked = asked.placed_in(run(model, replace(asked, document=prompts["assembled"]).own_input()))
    variants: list[Variant] = []
    for layout, text in prompts.items():
        with step("Trying each prompt", len(variants), len(prompts)):
            variants.append(_measure(asked, layout, text, all(fact in text for fact in critical)))

    limit = (
        "The cap" if cap == parts.document_tokens else f"The model's limit of {token_limit(model):,} tokens"
    )
    capped = (
        f"{limit} keeps {len(kept):,} of {len(passages):,} supporting passages; retrieval chooses among all."
    )
    notes = [
        f"“{sentence}” says the same as a fact, and was taken out of the document." for sentence in reworded
    ]
    return Assembly(variants=variants, notes=[capped] * (len(kept) < len(passages)) + notes)


def _without_facts(document: str, facts: list[str]) -> tuple[str, list[str]]:
    """The document without the shortest sentence that has all of each fact's words, and those not word for word."""
    spans = {span: _words(document[slice(*span)]) for span in split(document, "sentence")}
    matches = [
        min((words for words in spans.values() if wanted <= words), key=len, default=None)
        for wanted in filter(None, map(_words, facts))
    ]
    removed = {span: document[slice(*span)] for span, words in spans.items() if words in matches}
    for span in reversed(removed):
        document = without(document, span)
    return document, [sentence for sentence in dict.fromkeys(removed.values()) if sentence not in facts]


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.casefold()))


def _measure(asked: Asked, layout: Layout, document: str, has_facts: bool) -> Variant:
    input, began = asked.input(document, asked.expected), perf_counter()
    probability, written = try_prompt(asked, document, asked.expected or ())
    return Variant(
        layout=layout,
        prompt=input.text,
        tokens=len(prepare(asked.model, input).ids),
        has_facts=has_facts,
        probability=probability,
        written=written,
        seconds=perf_counter() - began,
    )
