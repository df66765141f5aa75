"""A conversation written out in a model's chat template, and where each turn stands in it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from headscope.model.errors import InputError

_MARK = "\x00turn{}\x00"


class Turn(NamedTuple):
    role: str
    content: str


class TurnSpan(NamedTuple):
    sent: range  # in the prompt
    shift: int  # what the template trimmed from the turn's start


class ChatTemplate:
    def __init__(self, tokenizer: Any, processor: Any) -> None:
        self._tokenizer = tokenizer
        self._processor = processor if getattr(processor, "chat_template", None) else None
        self.exists = bool(self._processor or tokenizer.chat_template)

    def render(self, turns: Sequence[Turn], picture: tuple[str, str] | None) -> tuple[str, list[TurnSpan]]:
        """`picture` is its placeholder and the tokens that replace it. It goes before the user's first turn."""
        prompt, cursor = self._written(turns, picture), 0
        marked = [Turn(turn.role, _MARK.format(index)) for index, turn in enumerate(turns)]
        parts = re.split(_MARK.format(r"(\d+)"), self._written(marked, picture))
        before = dict(zip(map(int, parts[1::2]), parts[::2], strict=False))
        places = []
        for index, (_, content) in enumerate(turns):
            if index in before and (found := prompt.find(before[index], cursor)) >= 0:
                cursor = found + len(before[index])
            # A template may trim a turn, rewrite it or leave it out.
            kept = next(each for each in (content, content.strip(), "") if prompt.startswith(each, cursor))
            places.append(TurnSpan(range(cursor, cursor := cursor + len(kept)), content.index(kept)))
        return prompt, places

    def lacks_start(self, prompt: str) -> bool:
        """A processor adds the start token where its template does not write one."""
        return self._processor is not None and not prompt.startswith(self._tokenizer.bos_token or "\0")

    def _written(self, turns: Sequence[Turn], picture: tuple[str, str] | None) -> str:
        messages: list[dict[str, Any]] = [
            {"role": role, "content": [{"type": "text", "text": content}] if self._processor else content}
            for role, content in turns
        ]
        if picture:
            asking = next((each for each in messages if each["role"] == "user"), messages[0])
            asking["content"].insert(0, {"type": "image"})
        try:
            prompt: str = (self._processor or self._tokenizer).apply_chat_template(
                messages, tokenize=False, add_generation_prompt=turns[-1].role != "assistant"
            )
        except Exception as error:  # a template raises whatever its author wrote
            raise InputError(
                f"This model's chat template refuses these turns: {str(error).rstrip('.')}. Change them."
            ) from error
        return prompt.replace(*picture, 1) if picture else prompt
