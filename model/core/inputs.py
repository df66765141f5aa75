"""The whole input of a run. Equal inputs give equal Traces."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, PrivateAttr

from headscope.model.catalogue import DEFAULT_MODEL, full_name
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


class Input(Request):
    model: ModelName = DEFAULT_MODEL
    """A catalogue or Hugging Face hub name."""
    text: str = ""
    media: str | None = Field(None, max_length=64)
    """In place of `text`: the id that /media gave a picture or a clip, or a sample: `cat`, `speech`."""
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
        return super().amounts() | {"new_tokens": new, "edits": len(self.edits), "patch_texts": len(patched)}
