"""The whole input of a run. Equal inputs give equal Traces."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, PrivateAttr

from headscope.model.core.edits import MAX_EDITS, Edit
from headscope.model.loading.catalogue import DEFAULT_MODEL, full_name
from headscope.model.media.files import Media
from headscope.model.schema import Index, Query

MAX_CHARACTERS = 500_000
MAX_NEW_TOKENS = 512

Text = Annotated[str, Field(max_length=MAX_CHARACTERS)]
ModelName = Annotated[str, Field(max_length=200), AfterValidator(full_name)]


class Sampling(Query):
    temperature: float = Field(1.0, ge=0, le=100)
    """0 always takes the likeliest token."""
    top_k: Index = 0
    """Draw among this many of the likeliest tokens; 0 means all."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Draw among the likeliest tokens that together hold this much probability."""
    seed: int = Field(0, ge=0, lt=2**53)


class Input(Query):
    model: ModelName = DEFAULT_MODEL
    """A catalogue or Hugging Face hub name."""
    text: Text = ""
    media: str | None = Field(None, max_length=64)
    """In place of `text`: the id that /media gave a picture or a clip, or a sample: `cat`, `speech`."""
    text_pair: Text | None = None
    """A second segment, such as the passage that answers the question in `text`."""
    target: Text | None = None
    """The output that a seq2seq decoder reads; generated when absent."""
    max_new_tokens: int | None = Field(None, ge=0, le=MAX_NEW_TOKENS)
    """By default a decoder generates nothing and a seq2seq model up to 64 tokens."""
    sampling: Sampling | None = None
    """Greedy when absent."""
    kv_cache: bool = True
    """Off, every step reads the whole text again: the same output, more slowly."""
    output_ids: tuple[Index, ...] | None = Field(None, min_length=1, max_length=MAX_NEW_TOKENS)
    """Token ids to take as the model's output in place of generating, such as those of a stopped run."""
    chat: bool = False
    """Send `text` as the user's turn in the model's chat template."""
    truncate: bool = False
    """Cut a text that is too long for the model, and say so in `notes`, in place of refusing it."""
    edits: tuple[Edit, ...] = Field((), max_length=MAX_EDITS)

    _file: Media | None = PrivateAttr(None)

    @property
    def file(self) -> Media | None:
        """What `media` names, once `holding` has supplied it."""
        return self._file

    def holding(self, file: Media | None) -> Self:
        input = self.model_copy()
        input._file = file
        return input

    def only_input(self) -> "Input":
        """Without the fields that a subclass adds."""
        return Input.model_construct(**{name: getattr(self, name) for name in Input.model_fields}).holding(
            self.file
        )

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)
