"""A class's answers to its lecturer's questions. They are anonymous, and kept only in memory."""

from collections import Counter

from cachetools import LRUCache
from pydantic import Field

from headscope.app.http.errors import BusyError
from headscope.model.errors import InputError, check_index
from headscope.model.schema import Request

KEPT_QUESTIONS = 8  # so that a lecturer can go back to one


class ClassQuestion(Request):
    id: str = Field(min_length=1, max_length=80)
    choices: int = Field(ge=1, le=100_000)


class Polls:
    def __init__(self, most_answers: int) -> None:
        self.asked: ClassQuestion | None = None
        self._most_answers = most_answers
        self._answers: LRUCache[ClassQuestion, dict[str, int]] = LRUCache(KEPT_QUESTIONS)

    def ask(self, question: ClassQuestion | None) -> Counter[int] | None:
        """Set the open question, and return how many have given each answer to it so far."""
        self.asked = question
        return None if question is None else Counter(self._answers.setdefault(question, {}).values())

    def answer(self, question: str, phone: str, choice: int) -> None:
        """A phone's new answer replaces its last."""
        if self.asked is None or self.asked.id != question:
            raise InputError("The lecturer is not asking that now.")
        check_index("choice", choice, self.asked.choices)
        answers = self._answers[self.asked]
        if phone not in answers and len(answers) >= self._most_answers:
            raise BusyError(f"This question has its {self._most_answers} answers, and takes no more.")
        answers[phone] = choice

    def clear(self) -> None:
        self.asked = None
        self._answers.clear()
