"""A tiny stock model saved as a user's checkpoint would be, with its tokenizer or its processor."""

import io
import wave
from contextlib import suppress
from dataclasses import dataclass

import torch
import transformers
from conformance import eager, processors, tiny
from PIL import Image

from headscope.model.core.inputs import Input
from headscope.model.core.media import Media


@dataclass
class Stock:
    network: object
    kind: str
    processor: object = None  # None where no processor of its kind can be made from defaults
    attends: bool = True

    def text_only(self, model):
        return self.kind != "text" and model.reads == "text" and not (self.processor and model.with_pictures)

    def reader(self, trace):
        """Of two towers, a text alone is read by one."""
        alone = hasattr(self.network, "text_model") and trace.info.task == "none" and not trace.input.file
        return self.network.text_model if alone else self.network

    def input(self, model):
        target = "the red door was open" if model.task == "output_text" else None
        text = tiny.TEXT.replace(" big", model.mask_token or " big") if model.reads == "text" else ""
        if self.kind == "text" or self.text_only(model):
            return Input(text=text, target=target)
        file = Media.of(_wav() if self.kind == "audio" else _png())
        return Input(text=text, media=file.id, target=target).holding(file)

    def inputs(self, trace, kept=slice(None)):
        """What the stock model is given for a Trace's tokens, or for some of them."""
        inputs = {"input_ids": torch.tensor([trace.source.ids])[:, kept]}
        if trace.input.file and self.kind == "image-text":
            inputs = processors.with_picture(self.processor, inputs["input_ids"])
        elif trace.input.file:
            inputs = processors.processed(self.processor, self.kind)
        if hasattr(config := self.network.config, "mask_ratio"):  # every patch, in its own place
            config.mask_ratio, inputs["noise"] = 0.0, torch.arange(len(trace.source.ids) - 1)[None]
        if trace.target and not trace.info.classifies:
            inputs["decoder_input_ids"] = torch.tensor([trace.target.ids])
        return (
            inputs | {"use_cache": False}
            if "decoder" in trace.records and trace.info.task != "score"
            else inputs
        )


def saved(model_type, folder):
    name, kind = tiny.architectures()[model_type]
    with suppress(Exception):
        family = getattr(transformers, name)
        stock = _first_that_runs(family, tiny.kind_of(family, kind))
        stock.network.save_pretrained(folder)
        (stock.processor or tiny.tokenizer()).save_pretrained(folder)
        if stock.kind == "audio" and not hasattr(stock.processor, "tokenizer"):
            tiny.tokenizer().save_pretrained(folder)
        # Some do not load as they were saved, and Headscope can only be asked to match what loads.
        stock.network = family.from_pretrained(folder, attn_implementation="eager").requires_grad_(False)
        if hasattr(stock.network.base_model, "set_attention_type"):  # as BigBird does itself on a short text
            stock.network.base_model.set_attention_type("original_full")
        return stock
    return None


def _first_that_runs(family, kind):
    """By preference one that has attention and, where it reads pictures or sound, a processor."""
    found = []
    for config in tiny.candidates(family) if kind else ():
        with suppress(Exception):
            network = tiny.build(family, config())
            for make in (processors.processor_of, lambda *_: None):
                with suppress(Exception):
                    found.append(_tried(network, kind, make(network.config, kind)))
                    break
        if found and found[-1].attends and (found[-1].processor or kind == "text"):
            break
    return max(found, key=lambda stock: (stock.attends, stock.processor is not None))


def _tried(network, kind, processor):
    ids = torch.arange(5, 22)[None]
    inputs = processors.processed(processor, kind) if processor else {"input_ids": ids}
    if network.config.is_encoder_decoder:
        with suppress(Exception):  # a detector's decoder reads no tokens
            output = eager.forward(network, inputs | {"decoder_input_ids": ids[:, :5], "use_cache": False})
            return Stock(network, kind, processor)
    output = eager.forward(network, inputs | ({"use_cache": False} if "input_ids" in inputs else {}))
    assert not any(each.isnan().any() for each in output.values() if isinstance(each, torch.Tensor))
    return Stock(network, kind, processor, any(eager.weights(output).values()))


def _png():
    Image.fromarray(tiny.PICTURE).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _wav():
    with wave.open(file := io.BytesIO(), "wb") as clip:
        clip.setparams((1, 2, 16_000, 0, "NONE", ""))
        clip.writeframes(tiny.SOUND.tobytes())
    return file.getvalue()
