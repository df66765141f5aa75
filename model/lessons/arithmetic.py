"""The exercises that are arithmetic. Their answers come from the lessons' own worked examples."""

from collections.abc import Iterable

import torch
from torch import Tensor

from headscope.model.builtin.transformer import waves
from headscope.model.lessons.exercise import ROUNDING, Exercise, Grid, Numbers, Question, Slip, show
from headscope.model.lessons.seeded import SeededRandom
from headscope.model.lessons.sinusoids import SinusoidProblem, sinusoids
from headscope.model.lessons.worked import AdditiveProblem, DotProductProblem, additive, dot_product

_PHRASES = ("birds sing", "playing outside", "cold water", "time flies", "open doors", "snow falls")
_ROUNDING = "Two decimals are enough."
_ROWS_SUM_TO_ONE = "Raise e to each score in the row, then divide by the row's total. A row sums to 1."


def dot_product_attention(random: SeededRandom) -> Exercise:
    words = random.pick(_PHRASES).split()
    while True:
        q, k, v = (
            random.matrix(2, 4, (-1, 0, 1, 1, 2)),
            random.matrix(2, 4, (-1, 0, 1, 1, 2)),
            random.matrix(2, 3, range(4)),
        )
        steps = dot_product(DotProductProblem(q=q, k=k, v=v))
        (a, b), (c, d) = steps.dot.tolist()
        # Numbers on which each slip shows: rows that are neither flat nor saturated, and no symmetry.
        reveals_mistakes = 1 <= abs(a - b) <= 4 and 1 <= abs(c - d) <= 4 and b != c and a - b != c - d
        if reveals_mistakes and sum(x != y for x, y in zip(*v, strict=True)) > 1:
            break
    dot, scores, weights, values = steps.dot, steps.scores, steps.weights, steps.v
    carried = _rounded_softmaxes([scores])
    root = "Divide by √dₖ = √4 = 2"
    unscaled = f"These come from the unscaled dot products. {root} before the softmax."
    columns = "The softmax ran down the columns. Take it along each row: one query's weights sum to 1."
    return Exercise(
        setting=f"One head reads “{' '.join(words)}”. Work out its scaled dot-product attention. {_ROUNDING}",
        given=[Grid(name=name, values=rows, rows=words) for name, rows in zip("QKV", (q, k, v), strict=True)],
        steps=[
            _step(
                "dot",
                "The dot products QKᵀ, with queries as rows.",
                dot,
                (words, words),
                [
                    f"{words[i]} → {words[j]}: {_products(q[i], k[j])} = {show(float(dot[i, j]))}"
                    for i in range(2)
                    for j in range(2)
                ],
                "Multiply a row of Q with a row of K, number by number, and add up.",
                {"That is KQᵀ. Each row belongs to one query.": dot.T, "Do not scale yet.": scores},
            ),
            _step(
                "scores",
                "The scaled scores.",
                scores,
                (words, words),
                [f"Each key has dₖ = 4 numbers. {root}."],
                "dₖ is the number of columns in K. Divide by its square root.",
                {
                    f"These are not scaled. {root}.": dot,
                    "You divided by dₖ. Divide by its square root.": dot / 4,
                    "dₖ is the width of a key, 4, and not the number of words.": dot / 2**0.5,
                    "dₖ is the width of a key, 4, and not that of a value.": dot / 3**0.5,
                },
            ),
            _step(
                "weights",
                "The attention weights.",
                weights,
                (words, words),
                [f"{word}: {_softmax(*rows)}" for word, *rows in zip(words, scores, weights, strict=True)],
                _ROWS_SUM_TO_ONE,
                {
                    columns: scores.softmax(0),
                    unscaled: dot.softmax(1),
                    "Now divide by each row's total.": scores.exp(),
                },
                carried=carried,
            ),
            _step(
                "context",
                "The context vectors.",
                steps.context,
                (words, []),
                [f"{word}: {_mixture(row, values)}" for word, row in zip(words, weights, strict=True)],
                "Multiply each row of V by its weight, and add the rows.",
                {
                    columns: scores.softmax(0) @ values,
                    unscaled: dot.softmax(1) @ values,
                    "Use a row of the weights for each word, and not a column.": weights.T @ values,
                    "Mix the values with the weights, and not with the scores.": scores @ values,
                },
                tolerance=0.035,
                carried=[each @ values for each in _or_rounded(carried)],
            ),
        ],
    )


def additive_attention(random: SeededRandom) -> Exercise:
    while True:
        q, k = random.matrix(1, 2, (-1, 1, 2)), random.matrix(2, 3, (0, 1, 2))
        w_q, w_k = random.matrix(2, 2, (-1, 0, 1)), random.matrix(3, 2, (-1, 0, 1))
        w = random.matrix(1, 2, (-1, 1, 2))[0]
        steps = additive(AdditiveProblem(q=q, k=k, w_q=w_q, w_k=w_k, w=w))
        sums = steps.projected_q + steps.projected_k
        if sums.abs().max() == 2 and steps.projected_q.any() and 0.6 < steps.weights.max() < 0.95:
            break
    keys, hidden, scores, weights = ["k₁", "k₂"], steps.hidden, steps.scores, steps.weights
    linear, values = (sums @ sums.new_tensor(w))[None], sums.new_tensor(k)
    carried_scores = [(each @ sums.new_tensor(w))[None] for each in _or_rounded([hidden])]
    carried = _rounded_softmaxes(_or_rounded(carried_scores))
    no_tanh = "The tanh is missing: apply it to each number of the sum."
    return Exercise(
        setting="A query meets two keys of another size. Score each with w · tanh(q Wq + k Wk), and use the keys "
        f"as the values. {_ROUNDING}",
        given=[
            Grid(name="q", values=q),
            Grid(name="Keys", values=k, rows=keys),
            Grid(name="Wq", values=w_q),
            Grid(name="Wk", values=w_k),
            Grid(name="w", values=[w]),
        ],
        steps=[
            _step(
                "sums",
                "q Wq + k Wk, for each key.",
                sums,
                (keys, []),
                [
                    f"q Wq = {_vector(steps.projected_q[0])}",
                    *(f"{key} Wk = {_vector(row)}" for key, row in zip(keys, steps.projected_k, strict=True)),
                ],
                "A row times a matrix: one dot product with each column. Then add the two results.",
                {
                    "Add q Wq to each row.": steps.projected_k,
                    "Add the two projections; do not multiply them.": steps.projected_q * steps.projected_k,
                },
            ),
            _step(
                "hidden",
                "The tanh of those.",
                hidden,
                (keys, []),
                [f"tanh {_vector(a)} = {_vector(b)}" for a, b in zip(sums, hidden, strict=True)],
                "tanh keeps the sign, and stays between −1 and 1.",
                {
                    no_tanh: sums,
                    "That is tan. Use tanh.": sums.tan(),
                    "That is the sigmoid. Use tanh.": sums.sigmoid(),
                },
            ),
            _step(
                "scores",
                "The scores.",
                scores,
                (["q"], keys),
                [f"{key}: {_products(w, row.tolist())}" for key, row in zip(keys, hidden, strict=True)],
                "Each score is the dot product of w with that key's row.",
                {no_tanh: linear, "Additive attention does not divide by √d.": scores / 2**0.5},
                tolerance=0.025,
                carried=carried_scores,
            ),
            _step(
                "weights",
                "The attention weights.",
                weights,
                (["q"], keys),
                [_softmax(scores[0], weights[0])],
                _ROWS_SUM_TO_ONE,
                {no_tanh: linear.softmax(1), "Take the softmax across the two keys.": scores.softmax(0)},
                carried=carried,
            ),
            _step(
                "context",
                "The context vector.",
                steps.context,
                (["q"], []),
                [_mixture(weights[0], values)],
                "Multiply each key, as given, by its weight, and add the two.",
                {"Mix the keys with the weights, and not with the scores.": scores @ values},
                tolerance=0.035,
                carried=[each @ values for each in _or_rounded(carried)],
            ),
        ],
    )


def sinusoidal_encoding(random: SeededRandom) -> Exercise:
    width, base = random.pick([(4, 10_000), (4, 100), (6, 1000), (8, 10_000)])
    positions = sorted(random.sample(range(1, 13), 2))
    table = sinusoids(SinusoidProblem(width=width, positions=positions, base=base))
    pairs = [f"i = {i}" for i in range(width // 2)]

    def encoding(position: int, angles: Tensor, values: Tensor) -> Question:
        turns = angles[None]
        slips = {
            "Sine and cosine are swapped: even dimensions take the sine.": waves(torch.pi / 2 - turns),
            "Your calculator is in degrees. Switch it to radians.": waves(turns.deg2rad()),
            "Sines and cosines take turns: sin, cos, sin, cos.": torch.cat([turns.sin(), turns.cos()], 1),
            "The exponent is 2i/d, and not i/d.": waves(position / table.divisors[None].sqrt()),
            "The first pair turns fastest: its divisor is 1.": waves(turns.flip(1)),
        }
        working = [
            f"{pair}: the angle is {position} ÷ {show(float(divisor))} = {show(float(angle), 3)}; "
            f"its sine and cosine are {_vector(both)}"
            for pair, divisor, angle, both in zip(
                pairs, table.divisors, angles, values.view(-1, 2), strict=True
            )
        ]
        hint = "Divide the position by each divisor; take the sine and then the cosine of that, in radians."
        labels = ([f"PE({position})"], [str(dimension) for dimension in range(width)])
        return _step(
            f"position-{position}",
            f"The encoding of position {position}.",
            values[None],
            labels,
            working,
            hint,
            slips,
        )

    return Exercise(
        setting=f"With d = {width}, PE(pos, 2i) = sin(pos / {base}^{{2i/d}}), and PE(pos, 2i + 1) is the cosine of the "
        f"same angle. {_ROUNDING}",
        steps=[
            _step(
                "divisors",
                f"The divisor {base}^{{2i/d}} of each pair of dimensions.",
                table.divisors[None],
                ([], pairs),
                [
                    f"{base}^{{{2 * i}/{width}}} = {show(each)}"
                    for i, each in enumerate(table.divisors.tolist())
                ],
                "i counts pairs, from 0. Anything to the power 0 is 1.",
                {"The exponent is 2i/d, and not i/d.": table.divisors.sqrt().round()[None]},
                tolerance=0,
            ),
            *(encoding(*each) for each in zip(positions, table.angles, table.values, strict=True)),
        ],
    )


def _step(
    id: str,
    prompt: str,
    answer: Tensor,
    labels: tuple[list[str], list[str]],
    working: list[str],
    hint: str,
    slips: dict[str, Tensor],
    tolerance: float = ROUNDING,
    carried: Iterable[Tensor] = (),
) -> Question:
    return Question(
        id=id,
        prompt=prompt,
        answer=_numbers(answer),
        rows=labels[0],
        columns=labels[1],
        tolerance=tolerance,
        carried=list({str(each): each for each in map(_numbers, carried)}.values()),
        working=working,
        hint=hint,
        slips=[Slip(answer=_numbers(wrong), hint=advice) for advice, wrong in slips.items()],
    )


def _or_rounded(results: list[Tensor]) -> list[Tensor]:
    """A student goes on with each result as it is, or with two decimals of it."""
    return [*results, *(each.round(decimals=2) for each in results)]


def _rounded_softmaxes(scores: list[Tensor]) -> list[Tensor]:
    return [powers / powers.sum(1, keepdim=True) for powers in _or_rounded([each.exp() for each in scores])]


def _numbers(matrix: Tensor) -> Numbers:
    return [[round(value, 6) + 0.0 for value in row] for row in matrix.tolist()]


def _vector(values: Tensor, digits: int = 2) -> str:
    return f"({', '.join(show(value, digits) for value in values.tolist())})"


def _products(left: Iterable[float], right: Iterable[float]) -> str:
    def factor(value: float) -> str:
        return f"({show(value)})" if value < 0 else show(value)

    return " + ".join(f"{factor(a)} × {factor(b)}" for a, b in zip(left, right, strict=True))


def _softmax(scores: Tensor, weights: Tensor) -> str:
    powers = scores.exp()
    total = show(float(powers.sum()), 3)
    return f"exp {_vector(scores)} = {_vector(powers, 3)}. Divided by their sum, {total}: {_vector(weights)}"


def _mixture(weights: Tensor, values: Tensor) -> str:
    return " + ".join(f"{show(w)} × {_vector(row)}" for w, row in zip(weights.tolist(), values, strict=True))
