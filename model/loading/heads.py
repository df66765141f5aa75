"""The class that loads a checkpoint with the head that it was trained with, and what that head predicts."""

from typing import Any

import transformers
from transformers.models.auto import modeling_auto

from headscope.model.core.predictions import Task

# By the name of transformers' mapping. The first that holds a class decides.
_TASKS: dict[str, Task] = {
    "MASKED_LM": "masked_word",
    "CAUSAL_LM": "next_token",
    "SEQ_TO_SEQ_CAUSAL_LM": "next_token",
    "SPEECH_SEQ_2_SEQ": "next_token",
    "IMAGE_TEXT_TO_TEXT": "next_token",
    "SEQUENCE_CLASSIFICATION": "class",
    "IMAGE_CLASSIFICATION": "class",
    "AUDIO_CLASSIFICATION": "class",
    "TOKEN_CLASSIFICATION": "tags",
    "CTC": "tags",
    "QUESTION_ANSWERING": "answer_span",
    "ZERO_SHOT_IMAGE_CLASSIFICATION": "score",
}
# Older checkpoints name classes that pair this head with one that is not used, or that no longer exist.
_RENAMED = {
    "ForPreTraining": "MASKED_LM",
    "ForMaskedLM": "MASKED_LM",
    "WithLMHeadModel": "SEQ_TO_SEQ_CAUSAL_LM",
}


def family_of(config: Any, mapping: str | None = None) -> Any:
    """`mapping` names another head than the checkpoint's own."""
    trained = (config.architectures or [""])[0]
    mappings = [mapping, *(each for ending, each in _RENAMED.items() if trained.endswith(ending))]
    names = [name for each in mappings if each for name in _names(each, config.model_type)]
    for name in (*names, trained, *_names("", config.model_type)):
        family = getattr(transformers, name, None) if name else None
        if isinstance(config, getattr(family, "config_class", None) or ()):
            return family
    return None


def task_of(network: Any) -> Task:
    config, classes = network.config, {each.__name__ for each in type(network).__mro__}
    names = {each: getattr(modeling_auto, f"MODEL_FOR_{each}_MAPPING_NAMES").values() for each in _TASKS}
    tasks = [task for each, task in _TASKS.items() if any(classes & set(_all(name)) for name in names[each])]
    if not tasks and network.can_generate() and network.get_output_embeddings() is not None:
        tasks = ["next_token"]
    if "next_token" in tasks:
        return "output_text" if config.is_encoder_decoder else "next_token"
    if tasks == ["class"]:
        problem = getattr(config, "problem_type", None)
        one_number = config.num_labels == 1 and problem != "multi_label_classification"
        return "score" if problem == "regression" or one_number else "class"
    return next(iter(tasks), "none")


def fills_masks(network: Any) -> bool:
    return type(network).__name__ in _names("MASKED_LM", network.config.model_type)


def _names(mapping: str, model_type: str) -> tuple[str, ...]:
    names = getattr(modeling_auto, f"MODEL_FOR_{mapping}_MAPPING_NAMES" if mapping else "MODEL_MAPPING_NAMES")
    return _all(names.get(model_type, ()))


def _all(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
