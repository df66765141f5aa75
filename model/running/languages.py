"""The tokens with which a multilingual model's output must open."""

from difflib import get_close_matches

from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.errors import InputError

Opening = tuple[tuple[int, ...], ...]  # for each of the first steps, the tokens that the model chooses among


def check_languages(model: Model, input: Input) -> None:
    for code in filter(None, (input.source_language, input.target_language)):
        if not model.languages:
            raise InputError(f"{model.name} has no language tokens. Leave the languages out.")
        if code not in model.languages:
            close = get_close_matches(code, model.languages, 6, 0.3) or model.languages[:6]
            raise InputError(
                f"“{code}” is not a language of {model.name}. Choose one like {', '.join(close)}."
            )
    if model.reads == "audio" and input.target_language not in (None, "en", input.source_language):
        raise InputError(
            f"{model.name} translates speech only into English. Choose en, or no target language."
        )


def opening(model: Model, input: Input) -> Opening:
    source, target = (
        model.language_ids.get(code or "") for code in (input.source_language, input.target_language)
    )
    if model.reads != "audio" or not model.languages:
        return model.forced if target is None else ((target,),)
    language, task, *rest = model.forced
    translates = input.target_language not in (None, input.source_language) and model.translate_id is not None
    return (
        language if source is None else (source,),
        (model.translate_id or 0,) if translates else task,
        *rest,
    )
