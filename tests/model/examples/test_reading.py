import pytest
from hypothesis import given
from hypothesis import strategies as st

import headscope
from headscope.model.examples.example import unmarked

CLEAN = [("A [cat](pet), asleep", "A dog, asleep", "is", "x"), ("Two é", None, "are", "y")]


def read(**fields):
    return headscope.call("examples/read", **fields)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.csv", 'text,contrast,answer,kind\n"A [cat](pet), asleep","A dog, asleep",is,x\nTwo é,,are,y'),
        (
            "a.csv",
            "\ufeffMine;;;\r\n Text ;Corrupted text;Answer;kind\r\n"
            "A [cat](pet), asleep;A dog, asleep;is;x\r\n;;;\r\nTwo é;;are ;y\r\n",
        ),
        (
            "a.csv",
            "answer\ttext\tcontrast\tkind\nis\tA [cat](pet), asleep\tA dog, asleep\tx\nare\tTwo é\t\ty\n",
        ),
        (
            "a.jsonl",
            '{"text": "A [cat](pet), asleep", "contrast": "A dog, asleep", "answer": "is", "kind": "x", "ids": [1]}\n'
            '{"text": "Two é", "contrast": null, "answer": "are", "kind": "y"}',
        ),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_examples(name, table):
    found = read(table=table, name=name)
    assert [
        (each.text, each.corrupted_text, each.answer, each.column("kind")) for each in found.examples
    ] == CLEAN
    assert (found.columns, found.spans, found.skipped.count) == ({"answer": 2, "kind": 2}, ["pet"], 0)


def test_a_template_draws_different_words_and_stops_when_they_are_used_up():
    template = {"frames": [{"text": "{a} or {a2}", "answer": "{a.2}"}], "lists": {"a": ["x/1", "y/2", "z/3"]}}
    found = read(template=template).examples
    assert sorted((each.text, each.answer) for each in found) == [
        (f"{a} or {b}", f"{'xyz'.index(a) + 1}") for a in "xyz" for b in "xyz" if a != b
    ]
    assert read(template=template).examples == found != read(template=template | {"seed": 1}).examples


def test_a_sets_template_can_be_sent_back():
    shipped = read(set="pronouns")
    assert read(table=shipped.toml, name="mine.toml").examples == shipped.examples


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"set": "nope"}, "The sets are agreement,"),
        ({"set": "agreement", "count": 10**9}, "at most 2,000 examples"),
        ({"table": "count = 10_000_000\n[[frames]]\n[lists]", "name": "a.toml"}, "at most 2,000 examples"),
        ({"table": "count = ", "name": "a.toml"}, "a.toml is not a template in TOML"),
        ({"table": "count = 3", "name": "a.toml"}, "“frames” is missing"),
        ({"table": "prompt,answer\na,b"}, "has no column “text”"),
        (
            {"template": {"frames": [{"text": "{a} {a2}"}], "lists": {"a": ["x"]}}},
            "2 or more words in a list “a”",
        ),
        ({"template": {"frames": [{"text": "{a.2}"}], "lists": {"a": ["x"]}}}, "form 2 of “x”"),
        ({}, "one of set, template and table"),
    ],
)
def test_a_source_that_cannot_be_read_names_the_cause(api, body, words):
    assert words in api("examples/read", 422, **body)["detail"]


def test_a_call_with_examples_names_a_wrong_field_plainly(api):
    assert api("sweep", 422, examples=[{"text": "a"}], over="all")["detail"].startswith("“over” must be")
    assert (
        "no column “size”"
        in api("heads", 422, model="tiny-decoder", examples=[{"text": "it"}], group_by="size")["detail"]
    )


@given(st.lists(st.tuples(st.text("ab é猫", min_size=1), st.sampled_from([None, "x", "y"])), max_size=6))
def test_marks_leave_the_text_and_point_at_their_words(parts):
    text, spans = unmarked(" ".join(f"[{words}]({name})" if name else words for words, name in parts))
    assert text == " ".join(words for words, _ in parts)
    for name, ranges in spans.items():
        assert [text[each.start : each.stop] for each in ranges] == [
            words for words, own in parts if own == name
        ]
