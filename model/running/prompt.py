"""Turn an input into tokens that fit the model, or say why it cannot be done."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model
from headscope.model.errors import InputError, TooLongError, UnsupportedError
from headscope.model.running.languages import check_languages
from headscope.model.running.pictures import PreparedPicture
from headscope.model.running.processors import Processed, process_clip, process_picture
from headscope.model.text.chat import Turn
from headscope.model.text.tokens import Encoding, visible

MOST_NAMED = 8  # unknown words
_MASK_SPELLINGS = ("[MASK]", "<mask>", "[mask]", "<MASK>")


@dataclass(frozen=True)
class Prompt:
    encodings: list[Encoding]
    segment_ids: list[int] | None
    notes: tuple[str, ...] = ()
    cut: bool = False
    processed: Processed | None = None
    shown: PreparedPicture | None = None  # the picture beside the text

    @property
    def ids(self) -> list[int]:
        return [piece.id for encoded in self.encodings for piece in encoded.pieces]

    def batch(self, model: Model) -> Batch:
        if self.processed:
            return Batch(self.processed.features)
        segments = self.segment_ids if model.architecture == "encoder" else None
        return Batch(
            torch.tensor([self.ids]), segments=None if segments is None else torch.tensor([segments])
        )


def output_limit(model: Model) -> int:
    return model.output_limit or model.limit


def prepare(model: Model, input: Input) -> Prompt:
    _check_fields(model := model.given(input), input)
    if model.reads in ("image", "audio") and input.file:
        processed = (
            process_picture(model, input.file)
            if model.reads == "image"
            else process_clip(model, input.file, input.truncate)
        )
        return Prompt([processed.encoded], None, model.notes + processed.notes, processed=processed)
    shown = PreparedPicture.of(model, input) if input.file else None
    texts = [model.tokenizer.opening(text, model.limit) for text in input.texts]
    over, encode = "" if tuple(texts) == input.texts else "over ", partial(_encode, model, input, shown)
    prompt = encode(texts)
    readable = (piece.end > piece.start or not piece.special for piece in prompt.encodings[0].pieces)
    if not any(readable):
        raise InputError(f"The text holds nothing that {model.name} can read. Type a word or a sentence.")

    new = len(input.output_ids or ()) or input.max_new_tokens or 0
    reserved = new if model.architecture == "decoder" else 0
    count, room = len(prompt.ids), model.limit - reserved
    notes = [*model.notes, *_mask_hint(model, " ".join(texts)), *(shown.notes if shown else ())]
    if count > room:
        beside = f" beside {reserved:,} new ones" if reserved else ""
        if not input.truncate:
            raise TooLongError(
                f"The text has {over}{count:,} tokens and {model.name} takes at most {max(room, 0):,}{beside}. "
                "Shorten it, or have it cut to fit (truncate)."
            )
        prompt = encode(texts, room) if input.input_ids and room > 0 else _cut(model, texts, encode, room)
        notes.append(f"The text was cut to fit: {len(prompt.ids):,} of its {over}{count:,} tokens are kept.")
    notes += _beyond_training(model, prompt, input.target)
    return Prompt(prompt.encodings, prompt.segment_ids, tuple(notes), cut=count > room, shown=shown)


def prepare_target(model: Model, text: str) -> Encoding:
    encoded = model.tokenizer.encode_target(model.tokenizer.opening(text, output_limit(model)))
    if len(encoded.pieces) > output_limit(model):
        raise InputError(
            f"The target has {len(encoded.pieces):,} tokens and {model.name} takes at most "
            f"{output_limit(model):,}. Shorten it."
        )
    return encoded


def _check_fields(model: Model, input: Input) -> None:
    if not model.repeats:
        raise UnsupportedError(
            f"{model.name} was captured on one input, and can read no other. Capture that input too, or give the "
            "model a tokenizer: headscope.run(text, model, tokenizer=…)."
        )
    if model.reads == "text" and input.file:
        raise InputError(
            " ".join(
                [
                    f"{model.name} reads text.",
                    *model.notes,
                    "For a picture choose SmolVLM, ViT or DINOv2, and for a clip Whisper.",
                ]
            )
        )
    written = input.text or input.messages or input.input_ids
    if model.reads in ("image", "audio") and (not input.file or written or input.text_pair or input.chat):
        wanted = "a picture" if model.reads == "image" else "a sound clip"
        raise InputError(
            f"{model.name} reads {wanted} and no text. Give it as media, or use the Pictures and sound page."
        )
    if model.reads == "image_text" and not (input.text or input.messages):
        raise InputError(f"{model.name} reads a text beside the picture. Type a question or a caption.")
    if not (written or input.file):
        raise InputError("The text is empty. Type a word or a sentence.")
    if input.input_ids and (input.text or input.text_pair or input.messages or input.chat or input.file):
        raise InputError("input_ids are the whole input. Leave out the text, the messages, chat and media.")
    if input.target and model.classifies:
        raise InputError(f"{model.name} writes nothing, so it takes no target. Leave the target out.")
    check_languages(model, input)
    if input.target and model.architecture != "seq2seq":
        raise InputError(f"{model.name} is not a seq2seq model, so it takes no target. Leave the target out.")
    if (input.max_new_tokens or input.output_ids) and model.task not in ("next_token", "output_text"):
        raise InputError(f"{model.name} cannot generate text. Choose a decoder or a seq2seq model.")
    if (input.chat or input.messages or input.file) and input.text_pair:
        raise InputError("A chat turn is one text. Leave out the second text, or turn chat off.")
    if input.target and input.output_ids:
        raise InputError("Both target and output_ids give the output. Send one of them.")
    if model.picture_id in (input.output_ids or ()):
        raise InputError("output_ids holds the token that stands for a picture. Take it out.")
    for name, ids in (("input_ids", input.input_ids), ("output_ids", input.output_ids)):
        if ids and max(ids) >= model.tokenizer.size:
            raise InputError(
                f"{name} must be token ids of {model.name}, from 0 to {model.tokenizer.size - 1}."
            )


def _encode(
    model: Model, input: Input, shown: PreparedPicture | None, texts: list[str], most_ids: int | None = None
) -> Prompt:
    tokenizer, in_text = model.tokenizer, shown and shown.picture.placeholder
    if input.input_ids:
        return Prompt([tokenizer.given(input.input_ids[:most_ids])], None)
    if not (input.chat or input.messages or in_text):
        with tokenizer.reading(input.source_language):
            return Prompt(*tokenizer.encode(*texts))
    if not model.has_chat:
        raise UnsupportedError("This model has no chat template. Turn chat off, or choose a chat model.")
    turns = [Turn(turn.role, text) for turn, text in zip(input.turns, texts, strict=True)]
    if not (shown and in_text):
        return Prompt(tokenizer.encode_chat(turns), None)
    return Prompt(shown.named(tokenizer.encode_chat(turns, (in_text, shown.picture.expansion))), None)


def _cut(model: Model, texts: list[str], encode: Callable[[list[str]], Prompt], room: int) -> Prompt:
    """Cut the longer text itself, not the tokens, so that separators and the chat template stay whole."""
    while (excess := len((prompt := encode(texts)).ids) - room) > 0:
        encoded = max(
            prompt.encodings, key=lambda each: sum(piece.start in each.sent for piece in each.pieces)
        )
        starts = [
            p.start - encoded.sent.start
            for p in encoded.pieces
            if p.start in encoded.sent and p.end > p.start
        ]
        keep = max(len(starts) - excess, min(len(starts) - 1, room // len(texts)) if len(texts) > 1 else 0)
        if keep <= 0:
            raise InputError(f"That leaves {model.name} no room for the text. Ask for fewer new tokens.")
        texts[encoded.segment] = texts[encoded.segment][: encoded.shift + starts[keep]].rstrip(" ")
    return prompt


def _mask_hint(model: Model, text: str) -> list[str]:
    own = model.tokenizer.mask_token
    wrong = next((spelling for spelling in _MASK_SPELLINGS if spelling in text and spelling != own), None)
    if wrong is None:
        return []
    if own is None or model.task != "masked_word" or model.built_in:
        return [f"This model does not fill in masked words, so {wrong} is read as plain text."]
    return [f"This model spells the mask {own}, so {wrong} is read as plain text."]


def _beyond_training(model: Model, prompt: Prompt, target: str | None) -> list[str]:
    """A built-in model knows so little that any word or length may be new to it."""
    if (known := model.built_in) is None:
        return []
    notes, encodings = [], [*prompt.encodings, *([prepare_target(model, target)] if target else [])]
    unknown = list({visible(s.text[p.start : p.end]): None for s in encodings for p in s.pieces if p.unknown})
    if unknown:
        named = ", ".join(f"“{word[:30]}”" for word in unknown[:MOST_NAMED])
        more = f" and {len(unknown) - MOST_NAMED} more" if len(unknown) > MOST_NAMED else ""
        notes.append(
            f"Not in this model's vocabulary, and so read as <unk>: {named}{more}. "
            "Use the words that it knows, or one of its examples."
        )
    if known.longest and len(prompt.ids) > known.longest:
        notes.append(
            f"This model was trained on at most {known.longest} tokens, so it may fail on these {len(prompt.ids)}."
        )
    return notes
