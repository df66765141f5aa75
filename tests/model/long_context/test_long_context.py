import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import stock

from headscope.model.long_context.examples import EXAMPLES
from headscope.model.long_context.retrieval import RETRIEVER, embed
from headscope.model.text.passages import split, tidy, without
from support import BERT, DISTILGPT2, SMOL

FACTS, INSTRUCTION = (example.model_dump(exclude={"title"}) for example in EXAMPLES[:2])


def texts(document, unit="sentence"):
    return [document[start:end] for start, end in split(document, unit)]


def test_documents_split_as_a_reader_would():
    document = (
        'Dr. Lee left at 3.30 p.m. today. "Why?" A line\nwrapped.\n\n1. A list\n- item\n猫です。犬です。'
    )
    assert texts(document) == [
        "Dr. Lee left at 3.30 p.m. today.",
        '"Why?"',
        "A line\nwrapped.",
        "1. A list",
        "- item",
        "猫です。",
        "犬です。",
    ]
    assert len(texts(document, "paragraph")) == 2
    assert texts("one\ntwo", "paragraph") == ["one", "two"]
    assert (
        without("A cat. A dog.\n\nA cow.", split("A cat. A dog.\n\nA cow.", "sentence")[1])
        == "A cat.\n\nA cow."
    )


@pytest.mark.parametrize(
    ("document", "count"),
    [
        (
            "We met several people, e.g. Anna and Ben. The bridge over the\nOrlo was opened in\n1931 by the mayor.",
            2,
        ),
        ("Anna: Paris\nBen: Tokyo\nClara: Cairo", 3),
        ("Hours\nWe open at nine on every weekday. Bring:\nA pen.", 4),
    ],
)
def test_wrapped_lines_are_joined_and_lists_are_not(document, count):
    assert len(texts(document)) == count


@given(st.text("aB.?。 \n\r\t"), st.sampled_from(["sentence", "paragraph"]))
def test_splitting_loses_only_whitespace(text, unit):
    assert "".join("".join(texts(tidy(text), unit)).split()) == "".join(text.split())


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.extended
def test_the_paint_and_the_probability_are_the_stock_models(api, chat):
    read = api("long/read", **INSTRUCTION, chat=chat)
    tokens = api("run", **read["input"])["tokens"]
    ids, rows = [token["id"] for token in tokens], [token["index"] for token in tokens if token["predicts"]]
    if chat:  # the answer is measured where it stands in the reply
        rows = [row for row in rows if tokens[row]["predicts"] == "Monday"][:1]
    output = stock(SMOL)(torch.tensor([ids]), output_attentions=True)
    fact = read["passages"][4]["text"]
    start = INSTRUCTION["text"].index(fact)
    inside = [t["index"] for t in tokens if t["origin"] == "text" and start <= t["start"] < start + len(fact)]
    on_fact = torch.cat(output.attentions)[:, :, rows][..., inside].sum(-1).mean(-1)
    np.testing.assert_allclose(read["fact_scores"], on_fact, atol=1e-4)
    assert read["passages"][4]["share"] == pytest.approx(float(on_fact.mean()), abs=1e-5)
    assert read["probability"] == pytest.approx(
        np.prod([output.logits[0, r].softmax(0)[ids[r + 1]] for r in rows]), rel=1e-2
    )
    assert sum(each["share"] for each in read["passages"]) + sum(read["elsewhere"].values()) == pytest.approx(
        1, abs=1e-4
    )
    assert "".join(each["gap"] + each["text"] for each in read["passages"]) == INSTRUCTION["text"]


@pytest.mark.extended
def test_a_buried_instruction_weakens_the_right_answer(api):
    removal = api("long/without", **INSTRUCTION)
    clean = INSTRUCTION["text"].replace(api("long/read", **INSTRUCTION)["passages"][4]["text"] + " ", "")
    assert removal["probability_without"] == pytest.approx(
        api("long/read", **INSTRUCTION | {"text": clean})["probability"], abs=1e-4
    )
    assert removal["probability"] < 0.6 < 0.8 < removal["probability_without"]


@pytest.mark.extended
def test_a_fact_is_lost_in_the_middle(api):
    places = api("long/move", **FACTS, places=3, shuffles=3)["places"]
    first, middle, last = (place["probability"]["mean"] for place in places)
    assert first > last > middle
    assert [place["position"] for place in places] == [0, 14, 29]
    assert len(set(places[1]["probability"]["values"])) == 3
    moved = "Paul lives in Lisbon. " + FACTS["text"].replace("Paul lives in Lisbon. ", "")
    direct = api("long/read", **FACTS | {"text": moved})
    assert [places[0][name]["values"][0] for name in ("probability", "attention")] == pytest.approx(
        [direct["probability"], direct["passages"][0]["share"]], abs=1e-5
    )


@pytest.mark.extended
def test_three_prompts_are_built_and_measured(api):
    question = {name: FACTS[name] for name in ("text", "question", "answer")}
    built = api(
        "long/assemble",
        **question,
        instructions="Use the list.",
        facts="Paul lives in Lisbon.",
        document_tokens=100,
        top_k=2,
    )
    assembled, buried, retrieved = built["variants"]
    assert assembled["prompt"].startswith("Use the list.\n\nAnna")
    assert assembled["prompt"].endswith(f"Paul lives in Lisbon.\n\n{FACTS['question']}")
    assert [each["prompt"].count("Lisbon") for each in built["variants"]] == [1, 1, 1]
    assert retrieved["prompt"].count(" lives in ") == 2
    assert assembled["probability"] > buried["probability"]
    assert "keeps 19 of 29" in built["notes"][0]
    document = buried["prompt"].removesuffix(FACTS["question"])
    assert buried["probability"] == pytest.approx(
        api("long/read", **question | {"text": document})["probability"], abs=1e-4
    )


@pytest.mark.extended
def test_embeddings_are_minilms_mean_tokens(load):
    sentences, model = ["A cat sleeps.", "Where is the nearest station?", "A dog barks."], load(RETRIEVER)
    for sentence, vector in zip(sentences, embed(model, sentences), strict=True):
        ids = torch.tensor([[piece.id for piece in model.tokenizer.encode(sentence)[0][0].pieces]])
        expected = stock(RETRIEVER)(ids).last_hidden_state[0].mean(0)
        torch.testing.assert_close(vector, expected / expected.norm(), atol=1e-5, rtol=0)


@pytest.mark.extended
def test_cost_tells_linear_memory_from_quadratic(api):
    lengths = api("long/cost", model=DISTILGPT2, text=FACTS["text"])["lengths"]
    half, whole = lengths[2], lengths[4]
    growth = whole["tokens"] / half["tokens"]
    assert whole["trace_bytes"] / half["trace_bytes"] == pytest.approx(growth, rel=0.01)
    assert whole["weights_bytes"] == 4 * 72 * whole["tokens"] ** 2
    assert all(each["attention_seconds"] > 0 for each in lengths)


@pytest.mark.extended
def test_a_document_past_the_context_is_refused_or_cut_but_keeps_its_question(api):
    long = {"model": DISTILGPT2, "text": "A cat sat. " * 400, "question": "Who sat?", "answer": "A cat"}
    assert api("long/read", 422, **long)["code"] == "too_long"
    cut = api("long/read", **long, truncate=True)
    assert 1000 < cut["tokens"] <= 1024
    assert cut["input"]["text"].endswith("Who sat?")
    assert "cut to fit" in cut["notes"][0]
    assert "Choose a decoder" in api("long/read", 422, **long | {"model": BERT})["detail"]


@pytest.mark.parametrize(
    ("document", "question", "answer", "in_reply"),
    [
        ("The bus is blue. The van is red.", "What colour is the van?", "red", True),
        (
            "Anna lives in Paris. Ben lives in Tokyo. Clara lives in Cairo.",
            "Where does Ben live?",
            "Tokyo",
            False,
        ),
    ],
)
@pytest.mark.extended
def test_a_one_word_answer_is_measured_where_it_fits_in_a_chat_reply(
    api, document, question, answer, in_reply
):
    asked = {"text": document, "question": question, "answer": answer, "chat": True}
    read = api("long/read", **asked)
    assert (read["answer"], answer in read["own_answer"]) == (answer, in_reply)
    assert read["own_answer"].startswith(read["lead_in"]) == in_reply
    assert api("long/read", **asked | {"answer": "Zanzibar"})["lead_in"] == "The answer is"
    assert read["probability"] > 0.01
    assert api("long/without", **asked, fact=0)["probability"] == pytest.approx(read["probability"])
    assert (
        api("long/assemble", **asked, facts=read["passages"][1]["text"])["variants"][0]["probability"] > 0.01
    )


@pytest.mark.extended
def test_a_shortened_fact_appears_once_and_the_cap_gives_way_to_the_model(api):
    question = {"question": FACTS["question"], "answer": "Lisbon", "facts": "paul: Lisbon"}
    built = api("long/assemble", **question, model=DISTILGPT2, text=FACTS["text"] + " A cat sat." * 400)
    assert [each["prompt"].count("Lisbon") for each in built["variants"]] == [1, 1, 1]
    assert "limit of 1,024 tokens keeps" in built["notes"][0]
    assert "“Paul lives in Lisbon.”" in built["notes"][1]


@pytest.mark.extended
def test_cost_is_measured_with_the_chat_template_and_the_edits(api):
    input = {"model": SMOL, "text": "The bus is blue. The van is red."}
    edits = [{"type": "block", "query": [30], "key": [1]}]
    timed = api("long/cost", **input, chat=True, edits=edits)["lengths"]
    assert timed[-1]["tokens"] == len(api("run", **input, chat=True)["tokens"])
    assert "no layer 99" in api("long/cost", 422, **input, edits=[{"type": "silence", "layer": 99}])["detail"]
