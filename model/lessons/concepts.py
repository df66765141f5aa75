"""The exercises about how a transformer is put together. Seeds depend on these lists: keep their order."""

from headscope.model.lessons.exercise import Exercise, Question, Slip, Sublayer, show
from headscope.model.lessons.seeded import SeededRandom
from headscope.model.lessons.sizes import SizeProblem, sizes

# What each family is for, and tasks that call for it.
_FAMILIES = {
    "Encoder-only": (
        "reads a whole text in both directions and gives labels or vectors, but writes no text",
        [
            "Flag each incoming email as spam or not.",
            "Tag every word of a contract as a name, a date or neither.",
            "Mark where the answer starts and ends in a given passage.",
            "Turn each article into one vector for a search index.",
            "Guess a smudged word from the words on both sides of it.",
        ],
    ),
    "Decoder-only": (
        "continues one running text, token by token, seeing only what came before",
        [
            "Continue a story from its first line.",
            "Suggest the next line of code as a programmer types.",
            "Offer the next word on a phone's keyboard.",
            "Carry on an open-ended chat, turn after turn.",
        ],
    ),
    "Encoder–decoder": (
        "reads one complete input, then writes a separate output that looks back at it",
        [
            "Translate a manual from Finnish into Spanish, given pairs of sentences.",
            "Write out the words spoken in a recording.",
            "Turn a finished report into a headline, given pairs of both.",
            "Write a caption for a photograph.",
        ],
    ),
}

_JOBS = {
    "Positional encoding": "tells the model where each token stands",
    "The query": "says what a token is looking for",
    "The key": "says what a token can be found by",
    "The value": "is what a token hands over once it is attended to",
    "The softmax": "turns a row of scores into weights that sum to 1",
    "Dividing by √dₖ": "stops the scores from growing with the width of a head",
    "The causal mask": "hides the tokens that come later",
    "The residual connection": "adds a sublayer's input to its output, so that gradients have a direct path",
    "Layer normalisation": "brings each token's vector back to a standard scale",
    "The feed-forward layer": "transforms each token on its own",
    "Cross-attention": "lets the decoder read the encoder's output",
    "The output matrix after the heads": "mixes what the joined heads found",
}

_RESIDUAL, _NORM, _ORDER = "A residual connection is missing", "A layer norm is missing", "The order is wrong"
_ATTENTION, _FEED_FORWARD, _BOTH = "At the attention", "At the feed-forward", "Both: they must swap"
_FAULTS = {
    _RESIDUAL: (
        "Gradients must pass through that sublayer, and fade in a deep stack",
        "Follow the side paths.",
    ),
    _NORM: ("Nothing resets the scale of the vectors after that sum", "Count the layer norms."),
    _ORDER: (
        "The feed-forward works on tokens before they have gathered any context",
        "Read from the input on.",
    ),
}


def choosing_the_family(random: SeededRandom) -> Exercise:
    tasks = [(family, random.sample(each, 2)) for family, (_, each) in _FAMILIES.items()]
    chosen = [(family, two[0]) for family, two in tasks] + [random.pick([(f, two[1]) for f, two in tasks])]
    purposes = {family: f"{family}: it {purpose}." for family, (purpose, _) in _FAMILIES.items()}
    return Exercise(
        setting="Which family is the most natural fit for each task? A large decoder can be prompted to do "
        "nearly anything, so choose by the shape of the input and the output.",
        steps=[
            _choice(f"task-{number}", task, family, purposes, "Is that what this task needs?")
            for number, (family, task) in enumerate(random.sample(chosen, 4), 1)
        ],
    )


def naming_the_jobs(random: SeededRandom) -> Exercise:
    def question(number: int, part: str) -> Question:
        parts = random.sample([part, *random.sample([other for other in _JOBS if other != part], 3)], 4)
        options = {f"It {_JOBS[each]}": f"{each} {_JOBS[each]}." for each in parts}
        return _choice(f"part-{number}", part, f"It {_JOBS[part]}", options, "This part has another job.")

    parts = random.sample(list(_JOBS), 5)
    return Exercise(
        setting="Name the job of each component.", steps=[question(*each) for each in enumerate(parts, 1)]
    )


def finding_the_error(random: SeededRandom) -> Exercise:
    fault, at = random.pick(list(_FAULTS)), random.pick((0, 1))
    diagram = [Sublayer(part="attention"), Sublayer(part="feed-forward")]
    diagram[at] = Sublayer(part=diagram[at].part, residual=fault != _RESIDUAL, norm=fault != _NORM)
    place = _BOTH if fault == _ORDER else (_ATTENTION, _FEED_FORWARD)[at]
    rule = (
        "A block is attention, then feed-forward. Each is followed by a sum with its own input, then a norm."
    )
    consequences = random.sample([consequence for consequence, _ in _FAULTS.values()], 3)

    def step(id: str, prompt: str, answer: str, options: list[str], hint: str, why: str) -> Question:
        return Question(id=id, prompt=prompt, answer=answer, options=options, hint=hint, working=[why])

    consequence, look = _FAULTS[fault]
    flaws = {
        _RESIDUAL: f"No path leads round the {diagram[at].part}.",
        _NORM: f"No norm follows the sum after the {diagram[at].part}.",
        _ORDER: "The feed-forward comes before the attention.",
    }
    return Exercise(
        setting="This should be an encoder block as in the original transformer, but one error is planted in it.",
        diagram=diagram[::-1] if fault == _ORDER else diagram,
        steps=[
            step("fault", "What is wrong?", fault, list(_FAULTS), look, rule),
            step(
                "place",
                "Where?",
                place,
                [_ATTENTION, _FEED_FORWARD, _BOTH],
                rule,
                flaws[fault],
            ),
            step(
                "harm",
                "What follows from it?",
                consequence,
                consequences,
                f"{look} What is that part for?",
                "That is what the right wiring prevents.",
            ),
        ],
    )


def counting_parameters(random: SeededRandom) -> Exercise:
    heads, head_size = random.pick((2, 4, 8)), random.pick((10, 20, 25, 50))
    n, layers, d = random.pick((3, 5, 6, 7, 9, 12)), random.pick((2, 3, 4, 6, 10)), heads * head_size
    size = sizes(SizeProblem(tokens=n, width=d, heads=heads, layers=layers))

    def step(
        id: str, prompt: str, answer: list[int], why: str, hint: str, slips: dict[str, list[int]]
    ) -> Question:
        return Question(
            id=id,
            prompt=prompt,
            answer=[[*answer]],
            columns=["rows", "columns"] if len(answer) == 2 else [],
            working=[why],
            hint=hint,
            slips=[Slip(answer=[[*wrong]], hint=advice) for advice, wrong in slips.items()],
        )

    return Exercise(
        setting=f"An encoder has {layers} blocks of width D = {d}, each with {heads} heads and a feed-forward "
        f"layer 4D wide. It reads {n} tokens. Count matrices only: no biases, norms or embeddings.",
        steps=[
            step(
                "q",
                "The shape of one head's Q.",
                size.shapes["q"],
                f"One row a token, and dₖ = {d} ÷ {heads} = {head_size} columns.",
                "There is one row for each token, and the heads share the width equally.",
                {
                    "That is all heads together. One head has its share of D.": [n, d],
                    "That is its weight matrix.": [d, head_size],
                },
            ),
            step(
                "scores",
                "The shape of one head's scores.",
                size.shapes["scores"],
                f"({n} × {head_size}) times ({head_size} × {n}).",
                "Every query meets every key.",
                {"That is QᵀK. Scores compare tokens, and not dimensions.": [head_size, head_size]},
            ),
            step(
                "output",
                "The shape of a block's output.",
                size.shapes["output"],
                "The same as its input, which is what lets blocks stack.",
                "It has to fit into the next block.",
                {"That is inside the feed-forward layer, which then narrows again.": size.shapes["inner"]},
            ),
            step(
                "attention",
                "The weights in one block's attention.",
                [size.attention],
                f"Four D × D matrices, for Q, K, V and the output: 4 × {d}².",
                "Count the matrices, each D × D over all heads together.",
                {
                    "The output matrix is missing.": [3 * d * d],
                    "The heads divide the width between them, so their number drops out.": [
                        heads * size.attention
                    ],
                },
            ),
            step(
                "feed-forward",
                "The weights in one block's feed-forward layer.",
                [size.feed_forward],
                f"{d} × {4 * d} on the way up, and the same on the way down: 8 × {d}².",
                "It widens to 4D and narrows back to D.",
                {"That is one matrix. A second leads back to D.": [4 * d * d]},
            ),
            step(
                "stack",
                "The weights in all blocks.",
                [size.stack],
                f"{layers} × ({show(size.attention)} + {show(size.feed_forward)}).",
                "Add the last two answers, and multiply by the number of blocks.",
                {
                    "That is one block. Each has its own weights.": [size.stack // layers],
                    "All tokens use the same weights, so their number does not count.": [size.stack * n],
                },
            ),
        ],
    )


def _choice(id: str, prompt: str, answer: str, meanings: dict[str, str], hint: str) -> Question:
    """Each wrong option is answered with what it really means."""
    return Question(
        id=id,
        prompt=prompt,
        answer=answer,
        options=list(meanings),
        working=[meanings[answer]],
        hint=hint,
        slips=[Slip(answer=option, hint=f"{meaning} {hint}") for option, meaning in meanings.items()],
    )
