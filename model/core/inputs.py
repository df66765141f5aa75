"""The whole input of a run. Equal inputs give equal Traces."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from headscope.model.catalogue import DEFAULT_MODEL, composed, full_name
from headscope.model.core.edits import Edit, PatchFrom
from headscope.model.core.media import Media
from headscope.model.schema import Index, Request

ModelName = Annotated[str, Field(max_length=200), AfterValidator(full_name)]


class Sampling(Request):
    temperature: float = Field(1.0, ge=0, le=100)
    """0 always takes the likeliest token."""
    top_k: Index = 0
    """Draw among this many of the likeliest tokens; 0 means all."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Draw among the likeliest tokens that together hold this much probability."""
    seed: int = Field(0, ge=0, lt=2**53)


class Message(Request):
    role: Literal["system", "user", "assistant"]
    content: str


class Input(Request):
    model: ModelName = DEFAULT_MODEL
    """A catalogue or Hugging Face hub name. `name@revision` and `name+adapter` stand for the next two fields."""
    revision: str | None = Field(None, max_length=100)
    """A branch, tag or commit of that model on the hub."""
    adapter: str | None = Field(None, max_length=200)
    """A LoRA adapter to put on it."""
    text: str = ""
    messages: tuple[Message, ...] = Field((), max_length=500)
    """A conversation, sent in the model's chat template. A `text` beside it is the user's last turn."""
    input_ids: tuple[Index, ...] | None = Field(None, min_length=1)
    """In place of `text`: token ids, which are read exactly as they are."""
    media: str | None = Field(None, max_length=64)
    """The id that /media gave a picture or a clip, or a sample: `cat`, `speech`. Only an image-text model takes
    `text` beside it."""
    tiles: bool = False
    """Let an image-text model's processor keep the picture large or cut it into tiles, which is much slower."""
    source_language: str | None = Field(None, max_length=20)
    """For a model with language tokens, such as Whisper or NLLB: the language that it reads or hears."""
    target_language: str | None = Field(None, max_length=20)
    """The language that it writes."""
    text_pair: str | None = None
    """A second segment, such as the passage that answers the question in `text`."""
    target: str | None = None
    """The output that a seq2seq decoder reads; generated when absent."""
    max_new_tokens: Annotated[int, Field(ge=0)] | None = None
    """By default a decoder generates nothing and a seq2seq model up to 64 tokens."""
    sampling: Sampling | None = None
    """Greedy when absent."""
    kv_cache: bool = True
    """Off, every step reads the whole text again: the same output, more slowly."""
    output_ids: tuple[Index, ...] | None = Field(None, min_length=1)
    """Token ids to take as the model's output in place of generating, such as those of a stopped run."""
    chat: bool = False
    """Send `text` as the user's turn in the model's chat template."""
    truncate: bool = False
    """Cut a text that is too long for the model, and say so in `notes`, in place of refusing it."""
    edits: tuple[Edit, ...] = ()

    _file: Media | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _one_name(cls, given: Any) -> Any:
        """A model is loaded, cached and allowed by one name."""
        parts = (
            [given.get(name) for name in ("model", "revision", "adapter")] if isinstance(given, dict) else []
        )
        if not any(parts[1:]) or not all(isinstance(each, str | None) for each in parts):
            return given
        name = composed(parts[0] or cls.model_fields["model"].default, *parts[1:])
        return given | {"model": name, "revision": None, "adapter": None}

    @property
    def turns(self) -> tuple[Message, ...]:
        return (*self.messages, *([Message(role="user", content=self.text)] if self.text else []))

    @property
    def texts(self) -> tuple[str, ...]:
        """Each turn, or each of a pair."""
        if self.messages:
            return tuple(turn.content for turn in self.turns)
        return (self.text, self.text_pair) if self.text_pair else (self.text,)

    def reading(self, text: str) -> Self:
        """With another text, or another last turn."""
        messages = self.messages if self.text else self.messages[:-1]
        return self.replace(text=text, messages=messages, input_ids=None)

    def with_texts(self, texts: Sequence[str]) -> Self:
        """With others in place of its `texts`."""
        if not self.messages:
            return self.replace(text=texts[0], text_pair=texts[1] if len(texts) > 1 else None)
        turns = (turn.replace(content=text) for turn, text in zip(self.turns, texts, strict=True))
        return self.replace(messages=tuple(turns), text="")

    @property
    def file(self) -> Media | None:
        """What `media` names, once `holding` has supplied it."""
        return self._file

    def holding(self, file: Media | None) -> Self:
        input = self.model_copy()
        input._file = file
        return input

    def only_input(self) -> Input:
        """Without the fields that a subclass adds."""
        return Input.model_construct(**{name: getattr(self, name) for name in Input.model_fields}).holding(
            self.file
        )

    @property
    def identity(self) -> str:
        return self.model_dump_json(include=set(Input.model_fields))

    def amounts(self) -> dict[str, float]:
        new = len(self.output_ids or ()) or self.max_new_tokens or 0
        patched = {edit.text for edit in self.edits if isinstance(edit, PatchFrom)}
        length = max(super().amounts()["characters"], sum(map(len, self.texts)), len(self.input_ids or ()))
        return {
            "characters": length,
            "new_tokens": new,
            "edits": len(self.edits),
            "patch_texts": len(patched),
        }
