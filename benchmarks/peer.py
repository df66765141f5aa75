"""The other tools, each used as its own docs show. Runs in their environment, one JSON job to a line."""

import json
import sys
from contextlib import redirect_stdout
from functools import cache, partial
from itertools import compress
from pathlib import Path

import IPython.display
import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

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


def patch_all(examples):
    """The mean share restored. Prompts of one length run as one batch, as its tutorials do."""
    from transformer_lens.patching import get_act_patch_attn_head_out_all_pos

    model, (texts, contrasts, *names) = lens(), zip(*examples, strict=True)
    clean, corrupted = (model.to_tokens(list(each), prepend_bos=False) for each in (texts, contrasts))
    ids = torch.tensor([[model.to_single_token(f" {name}") for name in each] for each in names]).T

    def lead(logits):
        return -logits[:, -1].gather(1, ids).diff()

    logits, activations = model.run_with_cache(clean)
    high, low = lead(logits), lead(model(corrupted))
    return get_act_patch_attn_head_out_all_pos(
        model, corrupted, activations, lambda x: ((lead(x) - low) / (high - low)).mean()
    ).tolist()


@cache
def patchable():
    from auto_circuit.experiment_utils import load_tl_model
    from auto_circuit.utils.graph_utils import patchable_model

    model = load_tl_model("gpt2", torch.device("cpu"))
    return patchable_model(model, factorized=True, slice_output="last_seq", separate_qkv=True)


@torch.enable_grad()
def edge_scores(examples):
    """auto-circuit's integrated gradients, at five points as ours. Gives how many edges it scored."""
    from auto_circuit.data import PromptDataLoader, PromptDataset
    from auto_circuit.prune_algos.mask_gradient import mask_gradient_prune_scores

    model, (texts, contrasts, *names) = patchable(), zip(*examples, strict=True)
    encode = partial(model.wrapped_model.to_tokens, prepend_bos=False)
    prompts = (encode(list(each)) for each in (texts, contrasts))
    answers = ([encode(f" {name}")[0] for name in each] for each in names)
    loader = PromptDataLoader(PromptDataset(*prompts, *answers), None, 0, batch_size=len(texts))
    mask_gradient_prune_scores(model, loader, None, "logit", "avg_diff", integrated_grad_samples=4)
    return len(model.edges)


def lens_and_contributions(text, answer, rival):
    """At the last token. Value biases are given back to their heads, as they stand in the model itself."""
    model = lens()
    _, cache = model.run_with_cache(model.to_tokens(text, prepend_bos=False))
    streams = cache.accumulated_resid(pos_slice=-1)[1:]
    chances = model.unembed(model.ln_final(streams))[:, 0].softmax(-1)[:, model.to_single_token(answer)]
    heads = cache.stack_head_results(pos_slice=-1, apply_ln=True)[:, 0]
    direction = model.W_U[:, model.to_single_token(answer)] - model.W_U[:, model.to_single_token(rival)]
    scale = cache["ln_final.hook_scale"][0, -1]
    return chances.tolist(), (heads @ direction + value_biases() @ direction / scale).tolist()


@cache
def value_biases():
    """What each head's value bias writes, centred. TransformerLens folds these into the layer's bias."""
    written = [
        block.attn.c_attn(block.ln_1.bias)[1536:].view(12, 1, 64) @ block.attn.c_proj.weight.view(12, 64, 768)
        for block in gpt2()[1].h
    ]
    return (joined := torch.cat(written)[:, 0]) - joined.mean(1, keepdim=True)


@cache
def loaded(name, kind):
    return AutoTokenizer.from_pretrained(name), kind.from_pretrained(name, dtype=torch.float32)


def integrated_gradients(name, text):
    """Captum's, from padding tokens in 50 steps. Gives each token's start and score."""
    from captum.attr import LayerIntegratedGradients

    tokenizer, model = loaded(name, AutoModelForSequenceClassification)
    encoded = tokenizer(text, return_tensors="pt", return_offsets_mapping=True)
    ids, baseline = encoded.input_ids, encoded.input_ids.clone()
    baseline[0, 1:-1] = tokenizer.pad_token_id
    method = LayerIntegratedGradients(lambda ids: model(ids).logits.softmax(-1), model.get_input_embeddings())
    scores = method.attribute(ids, baseline, target=int(model(ids).logits.argmax()), n_steps=50).sum(-1)[0]
    return list(zip(encoded.offset_mapping[0, 1:-1, 0].tolist(), scores[1:-1].tolist(), strict=True))


def context_cite(name, sentences, ending, answer):
    """ContextCite's method: a Lasso from 64 random halves of the sentences to the answer's log-odds."""
    from sklearn.linear_model import Lasso
    from sklearn.preprocessing import StandardScaler

    tokenizer, model = loaded(name, AutoModelForCausalLM)
    masks = torch.rand(64, len(sentences), generator=torch.Generator().manual_seed(0)) < 0.5
    wanted, odds = tokenizer(f" {answer}", add_special_tokens=False).input_ids, []
    for mask in masks:
        prompt = tokenizer(" ".join(compress(sentences, mask)) + ending).input_ids
        logits = model(torch.tensor([prompt + wanted[:-1]]), logits_to_keep=len(wanted)).logits[0]
        odds.append(
            float(logits.double().softmax(-1)[range(len(wanted)), wanted].prod().logit()) / len(wanted)
        )
    scaler = StandardScaler().fit(masks.float())
    return (Lasso(alpha=0.01).fit(scaler.transform(masks.float()), odds).coef_ / scaler.scale_).tolist()


def photographs():
    import skimage

    names = (
        "astronaut.png",
        "coffee.png",
        "rocket.jpg",
        "motorcycle_left.png",
        "camera.png",
        "clock_motion.png",
    )
    return [str(Path(skimage.data.data_dir, name)) for name in names]


def warm():
    lens()


for line in sys.stdin:
    job, *arguments = json.loads(line)
    with redirect_stdout(sys.stderr):
        result = globals()[job](*arguments)
    print(json.dumps(result), flush=True)
