"""The models that Headscope offers by name. Any other text model on the hub works too."""

import re
from typing import Literal

from headscope.model.schema import Result

Architecture = Literal["encoder", "decoder", "seq2seq"]
Reads = Literal["text", "image", "audio", "image_text"]


class Example(Result):
    title: str
    text: str
    text_pair: str | None = None
    chat: bool = False
    max_new_tokens: int | None = None


class Entry(Result):
    name: str
    title: str
    architecture: Architecture | None = None
    reads: Reads = "text"
    parameters: int | None = None
    size: int | None = None
    """Bytes to download."""
    description: str
    """What it is good for."""
    examples: list[Example] = []
    accuracy: float | None = None
    """Built-in models: on examples held out from training."""
    words: list[str] | None = None
    """Built-in models: the whole vocabulary."""
    longest: int | None = None
    """Built-in models: the most tokens that they read at once in training."""


DEFAULT_MODEL = "google-bert/bert-base-uncased"
TROPHY = "The trophy didn't fit in the suitcase because it was too big"

_PRONOUN = Example(title="What is “it”?", text=TROPHY)
_DECODER = [
    _PRONOUN,
    Example(title="Mary and John", text="When Mary and John went to the store, John gave a drink to"),
    Example(title="Repetition", text="lamp river seven cloud fox lamp river seven cloud"),
    Example(title="Continue a story", text="Once upon a time, in a village by the sea,", max_new_tokens=24),
]
_SEQ2SEQ = [
    Example(title="To French", text="translate English to French: this is very good"),
    Example(title="To German", text="translate English to German: The red door is open."),
]


def _encoder(mask: str) -> list[Example]:
    return [
        _PRONOUN,
        Example(title="Fill the gap", text=f"The capital of France is {mask}."),
        Example(title="Two banks", text="She sat on the river bank and counted the money from the bank."),
        Example(title="A pair", text="The cat sat on the mat.", text_pair="It was fast asleep."),
    ]


def _entry(
    name: str,
    title: str,
    architecture: Architecture,
    parameters: int,
    size: int,
    description: str,
    examples: list[Example],
    reads: Reads = "text",
) -> Entry:
    return Entry(
        name=name,
        title=title,
        architecture=architecture,
        parameters=parameters,
        size=size,
        description=description,
        examples=examples,
        reads=reads,
    )


# fmt: off
CATALOGUE = [
    _entry(DEFAULT_MODEL, "BERT", "encoder", 109_514_298, 440_449_768,
           "The classic encoder, and the one whose heads are best studied.", _encoder("[MASK]")),
    _entry("distilbert/distilbert-base-uncased", "DistilBERT", "encoder", 66_985_530, 267_954_768,
           "BERT at half the depth: quick on a small laptop.", _encoder("[MASK]")),
    _entry("FacebookAI/roberta-base", "RoBERTa", "encoder", 124_697_433, 498_818_054,
           "BERT's design trained for longer, with byte-level tokens.", _encoder("<mask>")),
    _entry("answerdotai/ModernBERT-base", "ModernBERT", "encoder", 149_655_232, 598_635_032,
           "Rotary positions and sliding windows, for texts of up to 8,192 tokens.", _encoder("[MASK]")),
    _entry("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "DistilBERT sentiment", "encoder",
           66_955_010, 267_832_558, "Reads a positive or negative class from [CLS].",
           [Example(title="Praise", text="The customer was very happy with the service."),
            Example(title="A turn", text="The plot sounds wonderful, but the film is not.")]),
    _entry("distilbert/distilbert-base-cased-distilled-squad", "DistilBERT answers", "encoder",
           65_192_450, 260_782_156, "Marks the answer to a question in a passage.",
           [Example(title="Where?", text="Where is the key?",
                    text_pair="The door is locked, but the key is under the blue flowerpot.")]),
    _entry("sentence-transformers/all-MiniLM-L6-v2", "MiniLM", "encoder", 22_713_216, 90_868_376,
           "A small sentence encoder; it retrieves passages for long prompts.", [_PRONOUN]),
    _entry("openai-community/gpt2", "GPT-2", "decoder", 124_439_808, 548_105_171,
           "The decoder of most circuit papers: induction and name-mover heads.", _DECODER),
    _entry("distilbert/distilgpt2", "DistilGPT-2", "decoder", 81_912_576, 352_824_413,
           "GPT-2 at half the depth: quick generation.", _DECODER),
    _entry("EleutherAI/pythia-70m", "Pythia 70M", "decoder", 70_426_624, 166_029_852,
           "A small research decoder with rotary positions.", _DECODER),
    _entry("HuggingFaceTB/SmolLM2-135M-Instruct", "SmolLM2 Instruct", "decoder", 134_515_008, 269_060_552,
           "A chat model built like Llama: grouped heads and long prompts.",
           [Example(title="Ask a question", text="What is the capital of Japan?", chat=True,
                    max_new_tokens=24), *_DECODER[:3]]),
    _entry("google-t5/t5-small", "T5", "seq2seq", 60_506_624, 242_043_056,
           "Translates, with cross-attention and a relative position bias.", _SEQ2SEQ),
    _entry("google/flan-t5-small", "Flan-T5", "seq2seq", 76_961_152, 307_867_048,
           "T5 tuned to follow instructions.",
           [*_SEQ2SEQ, Example(title="A question", text="Answer the question: what colour is the sky?")]),
    _entry("google/vit-base-patch16-224", "ViT", "encoder", 86_567_656, 346_293_852,
           "Classifies a picture from 14 × 14 patches.", [], "image"),
    _entry("facebook/dinov2-small", "DINOv2", "encoder", 22_056_576, 88_249_960,
           "Trained without labels; its last heads outline objects.", [], "image"),
    _entry("HuggingFaceTB/SmolVLM-256M-Instruct", "SmolVLM", "decoder", 256_484_928, 513_028_808,
           "Answers questions about a picture.", [], "image_text"),
    _entry("openai/whisper-tiny", "Whisper", "seq2seq", 37_760_640, 151_061_672,
           "Writes down speech; its cross-attention aligns words with seconds.", [], "audio"),
]
# fmt: on

# The hub answers to the short names too; resolving them here avoids a second download.
_SHORT_NAMES = {entry.name.split("/")[1].lower(): entry.name for entry in CATALOGUE}


def full_name(name: str) -> str:
    short = re.split("[@+]", name := name.strip())[0]
    return _SHORT_NAMES.get(short.lower(), short) + name[len(short) :]


def composed(model: str, revision: str | None, adapter: str | None) -> str:
    """One name for all three, such as `owner/model@step1000+owner/adapter`."""
    return model + (f"@{revision}" if revision else "") + (f"+{adapter}" if adapter else "")
