"""A decoder's rows. Each reads one token and writes the next, so by word they are grouped by what they write."""

from dataclasses import replace

from headscope.model.text.tokens import Passage


def with_output(read: Passage, output: Passage, first: int) -> tuple[Passage, Passage]:
    """The passage as keys and as queries, where the rows from `first` on write `output`."""
    tokens = list(read.tokens)
    for written in output.tokens:
        row = first + written.index
        tokens[row] = tokens[row].model_copy(update={"predicts": written.label})
    keys = replace(read, tokens=tuple(tokens))

    rows = list(read.words[: tokens[first].word])
    start = read.spans("word")[len(rows)].start
    stop = first + len(output.tokens)
    # The first writing row may be the end of a word, and a decoder's last token is read but writes nothing.
    groups = [
        (range(start, first), None),
        *(
            (range(first + span.start, first + span.stop), word)
            for span, word in zip(output.spans("word"), output.words, strict=True)
        ),
        (range(stop, len(tokens)), None),
    ]
    for span, word in groups:
        if not span:
            continue
        place = {"index": len(rows), "word": len(rows)}
        writes = {"predicts": word.label, "special": word.special, "gap": word.gap} if word else {}
        rows.append(keys.joined(span).model_copy(update=place | writes))
        for index in span:
            tokens[index] = tokens[index].model_copy(update={"word": place["word"]})
    return keys, replace(read, tokens=tuple(tokens), words=tuple(rows))
