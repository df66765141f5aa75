"""The worked examples' arithmetic, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import BERT, GPT2, SMOL, T5, TROPHY

SIDE = st.integers(1, 5)
SEED = st.integers(0, 1000)


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def drawing(seed):
    random = np.random.default_rng(seed)
    return lambda *shape: random.normal(size=shape)


def lists(**arrays):
    return {name: array.tolist() for name, array in arrays.items()}


def agree(result, **expected):
    for name, value in expected.items():
        np.testing.assert_allclose(result[name], value, atol=1e-9, err_msg=name)


@given(SIDE, SIDE, SIDE, SIDE, st.booleans(), SEED)
def test_dot_product(api, queries, keys, width, out, scaled, seed):
    draw = drawing(seed)
    q, k, v, mask = draw(queries, width), draw(keys, width), draw(keys, out), draw(queries, keys) > -0.5
    mask[:, 0] = True
    scores = q @ k.T / (np.sqrt(width) if scaled else 1)
    weights = softmax(np.where(mask, scores, -np.inf))
    result = api("worked/dot-product", scaled=scaled, **lists(q=q, k=k, v=v, mask=mask))
    agree(result, dot=q @ k.T, scores=scores, weights=weights, context=weights @ v)


def test_huge_scores_do_not_overflow(api):
    assert api("worked/dot-product", q=[[1e6]], k=[[1e6], [1]], v=[[1], [2]])["weights"] == [[1, 0]]


@given(SIDE, SIDE, SIDE, SEED)
def test_a_layer_from_embeddings_to_classes(api, tokens, heads, size, seed):
    draw = drawing(seed)
    x, w, w_o, w_c = draw(tokens, 4), draw(heads, 3, 4, size), draw(heads * size, 4), draw(4, 3)
    joined = np.hstack([softmax((x @ q) @ (x @ k).T / np.sqrt(size)) @ (x @ v) for q, k, v in w])
    given = [lists(w_q=q, w_k=k, w_v=v) for q, k, v in w]
    result = api("worked/layer", heads=given, **lists(x=x, w_o=w_o, w_c=w_c))
    agree(result, joined=joined, output=joined @ w_o, probabilities=softmax(joined @ w_o @ w_c))


@given(SIDE, SIDE, SIDE, SIDE, SIDE, SEED)
def test_additive_with_unequal_sizes(api, queries, keys, q_size, k_size, hidden, seed):
    draw = drawing(seed)
    q, k, w = draw(queries, q_size), draw(keys, k_size), draw(hidden)
    w_q, w_k = draw(q_size, hidden), draw(k_size, hidden)
    scores = np.array([[w @ np.tanh(query @ w_q + key @ w_k) for key in k] for query in q])
    result = api("worked/additive", **lists(q=q, k=k, w_q=w_q, w_k=w_k, w=w))
    agree(result, scores=scores, weights=softmax(scores), context=softmax(scores) @ k)
    agree(result, hidden=[np.tanh(query @ w_q + key @ w_k) for query in q for key in k])


@given(st.integers(1, 16), st.integers(0, 500), st.integers(0, 50))
def test_sinusoids(api, pairs, position, shift):
    width, both = 2 * pairs, [position, position + shift]
    waves = (np.sin, np.cos)
    values = [[waves[j % 2](p / 10000 ** ((j - j % 2) / width)) for j in range(width)] for p in both]
    result = api("worked/sinusoids", width=width, positions=both)
    from_zero = api("worked/sinusoids", width=width, positions=[0, shift])
    agree(result, values=values, similarity=from_zero["similarity"])


def test_scaling_keeps_the_variance_at_one(api):
    result = api("worked/scaling")
    np.testing.assert_allclose(result["unscaled"]["variance"], result["widths"], rtol=0.2)
    np.testing.assert_allclose(result["scaled"]["variance"], 1, rtol=0.2)
    assert result["unscaled"]["top_weight"][-1] > 0.9 > 0.5 > max(result["scaled"]["top_weight"])
    assert result["unscaled"]["gradient"][-1] < 0.01 < 0.2 < min(result["scaled"]["gradient"])


@pytest.mark.parametrize(("model", "norm"), [(BERT, "after"), (GPT2, "before")])
def test_the_rule_counts_a_real_block(api, model, norm):
    (stack,) = api("worked/anatomy", model=model, text=TROPHY)["stacks"]
    rule = api("worked/dimensions", tokens=stack["tokens"], width=768, heads=12, layers=12)
    assert (rule["attention"], rule["feed_forward"]) == (4 * 768**2, 8 * 768**2)
    assert (stack["matrices"], stack["small"], stack["norm"]) == (12 * 768**2, rule["small"], norm)
    assert rule["shapes"]["q"] == [stack["tokens"], stack["head_size"]]
    assert rule["shapes"]["inner"] == [stack["tokens"], stack["inner"]]


@pytest.mark.parametrize(
    ("model", "stacks"),
    [
        (SMOL, [(30, 9, 3, 1536, "rotary")]),
        (T5, [(6, 8, 8, 2048, "relative_bias")] * 2),
        ("tiny-decoder", [(2, 2, 2, None, "rotary")]),
    ],
)
@pytest.mark.extended
def test_anatomy_reads_what_the_model_computes(api, client, model, stacks):
    result = api("worked/anatomy", model=model, text="lamp river")
    names = ("layers", "heads", "key_heads", "inner", "positions")
    assert [tuple(stack[name] for name in names) for stack in result["stacks"]] == stacks
    listed = {each["name"]: each["parameters"] for each in client.get("/api/v1/models").json()["models"]}
    assert result["parameters"] == listed[model]


def test_each_residual_is_its_input_plus_its_sublayer(api):
    stages = api("worked/flow", model="tiny-encoder", text=TROPHY)["stages"]
    block = ["norm", "attention", "residual", "norm", "inner", "feed_forward", "residual"]
    assert [stage["part"] for stage in stages] == ["embedding", "position", *block, *block, "norm"]
    values = [np.array(stage["values"]) for stage in stages]
    for before, sublayer in ((1, 3), (4, 7), (8, 10), (11, 14)):
        np.testing.assert_allclose(values[before] + values[sublayer], values[sublayer + 1], atol=1e-4)


@pytest.mark.parametrize(
    ("path", "body", "says"),
    [
        ("dot-product", {"q": [[1, 2]], "k": [[1]], "v": [[1]]}, "2 wide and the keys 1"),
        ("dot-product", {"q": [[1]], "k": [[1], [1, 2]], "v": [[1]]}, "as long as the first"),
        ("dot-product", {"q": [[1]], "k": [[1], [2]], "v": [[1]]}, "2 keys and 1 values"),
        ("dot-product", {"q": [[1]], "k": [[1]], "v": [[1]], "mask": [[True, True]]}, "Make it 1 × 1"),
        ("additive", {"q": [[1, 2]], "k": [[1]], "w_q": [[1]], "w_k": [[1]], "w": [1]}, "Give w_q 2 rows"),
        ("additive", {"q": [[1]], "k": [[1]], "w_q": [[1]], "w_k": [[1]], "w": [1, 2]}, "all three equal"),
        ("sinusoids", {"width": 3, "positions": [1]}, "multiple of 2"),
        ("dimensions", {"tokens": 1, "width": 10, "heads": 3}, "Try 1, 2, 5, 10"),
        ("anatomy", {"model": "tiny-rnn", "text": "the cat"}, "not a stack of blocks"),
        ("flow", {"model": "tiny-seq2seq", "text": "the cat"}, "Choose tiny-encoder"),
    ],
)
def test_refusals_say_what_to_change(api, path, body, says):
    assert says in api(f"worked/{path}", 422, **body)["detail"]
