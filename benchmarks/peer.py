"""The other tools, each used as its own docs show. Runs in their environment, one JSON job to a line."""

import json
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import IPython.display
import torch
from transformers import AutoModel, AutoTokenizer

torch.set_grad_enabled(False)


@cache
def gpt2():
    """Without the language-model head, which a viewer does not need."""
    name = "openai-community/gpt2"
    return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name, attn_implementation="eager")


def page(viewer, text, path):
    tokenizer, model = gpt2()
    ids = tokenizer(text, return_tensors="pt").input_ids
    attentions, tokens = (
        model(ids, output_attentions=True).attentions,
        tokenizer.convert_ids_to_tokens(ids[0]),
    )
    if viewer == "Inspectus":
        import inspectus

        shown = []
        IPython.display.display = lambda html: shown.append(html.data)
        inspectus.attention(attentions, tokens)
        html = "".join(shown)
    elif viewer == "BertViz":
        import bertviz

        html = bertviz.head_view(attentions, tokens, html_action="return").data
    else:
        import circuitsvis

        html = circuitsvis.attention.attention_heads(torch.cat(attentions).flatten(0, 1), tokens).local_src
    return Path(path).write_bytes(f"<!doctype html><meta charset=utf-8>{html}".encode())


@cache
def lens():
    from transformer_lens import TransformerBridge

    model = TransformerBridge.boot_transformers("gpt2", device="cpu")
    model.enable_compatibility_mode()
    return model


def patch(text, corrupted_text, answer, rival):
    from transformer_lens.patching import get_act_patch_attn_head_out_all_pos

    model = lens()
    clean, corrupted = (model.to_tokens(each, prepend_bos=False) for each in (text, corrupted_text))

    def lead(logits):
        return logits[0, -1, model.to_single_token(answer)] - logits[0, -1, model.to_single_token(rival)]

    logits, activations = model.run_with_cache(clean)
    high, low = lead(logits), lead(model(corrupted))
    return get_act_patch_attn_head_out_all_pos(
        model, corrupted, activations, lambda x: (lead(x) - low) / (high - low)
    ).tolist()


def warm():
    lens()


for line in sys.stdin:
    job, *arguments = json.loads(line)
    with redirect_stdout(sys.stderr):
        result = {"page": page, "patch": patch, "warm": warm}[job](*arguments)
    print(json.dumps(result), flush=True)
