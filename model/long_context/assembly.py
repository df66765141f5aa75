"""Build one prompt three ways from the same parts, and measure each."""

import re
from dataclasses import replace
from functools import partial
from itertools import accumulate
from time import perf_counter
from typing import Literal

from headscope.model.analysis.cost import Cost, Shape, guess_tokens
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.errors import InputError
from headscope.model.long_context.question import (
    TOWNS,
    PreparedQuestion,
    Question,
    longest_output,
    prepare_question,
    try_prompt,
    with_answer_placed,
)
from headscope.model.long_context.retrieval import RETRIEVER, nearest
from headscope.model.progress import step
from headscope.model.running.prompt import prepare
from headscope.model.running.run import run
from headscope.model.schema import Index, Result, Size
from headscope.model.text.passages import separator, split, tidy, without

SEPARATOR_TOKENS = 8  # tokens that the breaks between a prompt's parts may take
PASSAGE_SECONDS = 0.005  # to embed one
Layout = Literal["assembled", "buried", "retrieved"]


class AssembleRequest(Question):
    instructions: str = ""
    facts: str
    """What the answer depends on. The document's sentence that holds a fact's words is taken out of it."""
    document_tokens: Index = 2000
    """The cap on the supporting passages, which are kept from the first on. It is lowered to fit the model."""
    top_k: Size = 3
    """Passages to retrieve."""

    def models(self) -> list[str]:
        return [self.model, RETRIEVER]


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


def _cost(shape: Shape, request: AssembleRequest) -> Cost:
    """The document's own run is counted already. The other parts may make the prompt longer than that."""
    added = guess_tokens(request.instructions + request.facts + request.question)
    tokens = min(shape.length + added, shape.model.limit)
    passages = len(split(tidy(request.text), "sentence"))
    retrieval = passages * PASSAGE_SECONDS
    return Cost(4 * shape.seconds(tokens) + retrieval, shape.passes(1, tokens).memory, {"passages": passages})


@analysis(
    "long/assemble",
    example=TOWNS | {"facts": "Ben lives in Tokyo.", "top_k": 1},
    cost=_cost,
)
def assemble(request: AssembleRequest, session: Session) -> Assembly:
    """A prompt with its critical facts last, measured against burying them and against retrieval."""
    model, retriever = map(session.model, request.models())
    facts, document = tidy(request.facts), tidy(request.text)
    prepared = prepare_question(model, request.replace(text=facts or ".", truncate=False))
    if not facts or prepared.expected is None:
        raise InputError(
            "Prompts are compared by how likely they make the answer. Give the facts and the answer."
        )
    critical = [facts[slice(*span)] for span in split(facts, "sentence")]
    document, reworded = _without_facts(document, critical)
    spans = split(document, request.unit)
    between, passages = separator(document, spans), [document[slice(*span)] for span in spans]

    def prompt_of(*body: str) -> str:
        return "\n\n".join(filter(None, [tidy(request.instructions), *body]))

    room = model.limit - longest_output(prepared) - len(prepare(model, prepared.input(prompt_of(facts))).ids)
    cap = min(request.document_tokens, room - SEPARATOR_TOKENS)
    sizes = accumulate(len(model.tokenizer.plain_ids(between + passage)) for passage in passages)
    kept = passages[: sum(size <= cap for size in sizes)]
    pool = [*passages, *critical]
    found = [pool[index] for index in reversed(nearest(retriever, request.question, pool, request.top_k))]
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
    prepared = with_answer_placed(replace(prepared, document=prompts["assembled"]), partial(run, model))
    variants: list[Variant] = []
    for layout, text in prompts.items():
        with step("Trying each prompt", len(variants), len(prompts)):
            variants.append(_measure(prepared, layout, text, all(fact in text for fact in critical)))

    limit = "The cap" if cap == request.document_tokens else f"The model's limit of {model.limit:,} tokens"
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


def _measure(prepared: PreparedQuestion, layout: Layout, document: str, has_facts: bool) -> Variant:
    input, began = prepared.input(document, prepared.expected), perf_counter()
    probability, written = try_prompt(prepared, document, prepared.expected or ())
    return Variant(
        layout=layout,
        prompt=input.text,
        tokens=len(prepare(prepared.model, input).ids),
        has_facts=has_facts,
        probability=probability,
        written=written,
        seconds=perf_counter() - began,
    )
