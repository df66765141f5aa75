"""Stock transformers models, loaded apart from Headscope, to test it against."""

from functools import lru_cache

import torch
import transformers

from headscope.model.loading import download


@lru_cache(maxsize=1)
def stock(name, dtype=torch.float32):
    folder = download.cached(name) if isinstance(name, str) else name
    architecture = transformers.AutoConfig.from_pretrained(folder).architectures[0]
    network = getattr(transformers, architecture).from_pretrained(
        folder, attn_implementation="eager", dtype=dtype
    )
    return network.eval().requires_grad_(False)


def eager_weights(network, trace, **inputs):
    """`{kind: [layer, head, query, key]}` for the tokens of a Trace."""
    ids = torch.tensor([trace.source.ids])
    if trace.target:
        output = network(ids, decoder_input_ids=torch.tensor([trace.target.ids]), output_attentions=True)
        stacks = (output.encoder_attentions, output.decoder_attentions, output.cross_attentions)
    else:
        stacks = (network(ids, output_attentions=True, **inputs).attentions,)
    return dict(zip(trace.records, map(torch.cat, stacks), strict=True))


def all_weights(trace, kind=None):
    layers = trace.layers(kind)
    return torch.stack(
        [torch.stack([trace.attention(i, h, kind) for h in range(r.heads)]) for i, r in enumerate(layers)]
    )


def largest_error(trace, expected):
    return max(float((all_weights(trace, kind) - weights).abs().max()) for kind, weights in expected.items())
