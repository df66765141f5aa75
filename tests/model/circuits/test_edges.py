"""Edge scores and patched runs, against networks written out edge by edge from the checkpoints' weights."""

import pytest
import torch
import torch.nn.functional as F
import transformers

import headscope
from support import T5, tiny_checkpoint

PAIRS = [
    ("the trophy didn fit in the suitcase", "the trophy was fit in the suitcase", "big", "too"),
    ("the suitcase was too big it", "the trophy was too big it", "fit", "in"),
    ("it was too big in the", "it didn too fit in the", "trophy", "was"),
    ("because the trophy was big", "because the suitcase was big", "it", "the"),
]
EXAMPLES = [dict(zip(("text", "corrupted_text", "answer", "rival"), pair, strict=True)) for pair in PAIRS]
HEADS, DIM = 4, 8


def attend(q, k, v):
    scores = (q @ k.T / DIM**0.5).masked_fill(~torch.ones(len(q), len(q)).tril().bool(), -torch.inf)
    return scores.softmax(-1) @ v


class Gpt2:
    def __init__(self, network):
        self.body, self.blocks, self.out = network.transformer, network.transformer.h, network.lm_head

    def embed(self, ids):
        return self.body.wte(ids) + self.body.wpe(torch.arange(len(ids)))

    def head(self, block, head, inputs):
        own = slice(head * DIM, (head + 1) * DIM)
        qkv = (block.attn.c_attn(block.ln_1(x)).chunk(3, -1)[at][:, own] for at, x in enumerate(inputs))
        return attend(*qkv) @ block.attn.c_proj.weight[own] + block.attn.c_proj.bias / HEADS

    def mlp(self, block, x):
        return block.mlp(block.ln_2(x))

    def logits(self, x):
        return self.out(self.body.ln_f(x))[-1]


class Llama:
    """With two heads to a key."""

    def __init__(self, network):
        self.body, self.blocks, self.out = network.model, network.model.layers, network.lm_head

    def embed(self, ids):
        return self.body.embed_tokens(ids)

    def head(self, block, head, inputs):
        attention, (xq, xk, xv) = block.self_attn, map(block.input_layernorm, inputs)
        cos, sin = (each[0] for each in self.body.rotary_emb(xq, torch.arange(len(xq))[None]))
        q = attention.q_proj(xq).unflatten(1, (-1, DIM))[:, head]
        k, v = (
            f(x).unflatten(1, (-1, DIM))[:, head // 2]
            for f, x in ((attention.k_proj, xk), (attention.v_proj, xv))
        )
        q, k = (x * cos + torch.cat([-x[:, DIM // 2 :], x[:, : DIM // 2]], 1) * sin for x in (q, k))
        return F.linear(attend(q, k, v), attention.o_proj.weight[:, head * DIM : (head + 1) * DIM])

    def mlp(self, block, x):
        return block.mlp(block.post_attention_layernorm(x))

    def logits(self, x):
        return self.out(self.body.norm(x))[-1]


def forward(net, embedding, carried=lambda source, target, output: output):
    """Gives the logits, every source's output and every target's input."""
    outputs, inputs = {"input": embedding}, {}

    def read(*target):
        inputs[target] = sum(carried(source, target, output) for source, output in outputs.items()) + 0
        return inputs[target]

    for layer, block in enumerate(net.blocks):
        names = [f"{layer}.{head}" for head in range(HEADS)]
        outputs |= {
            name: net.head(block, head, [read(name, x) for x in "qkv"]) for head, name in enumerate(names)
        }
        outputs[f"mlp.{layer}"] = net.mlp(block, read(f"mlp.{layer}", None))
    return net.logits(read("logits", None)), outputs, inputs


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def subject(request, tmp_path_factory):
    family, options, reference = {
        "gpt2": ("GPT2LMHeadModel", {}, Gpt2),
        "llama": ("LlamaForCausalLM", {"num_key_value_heads": 2}, Llama),
    }[request.param]
    folder = tiny_checkpoint(tmp_path_factory.mktemp(request.param), family, **options)
    net = reference(getattr(transformers, family).from_pretrained(folder))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def encoded(text, contrast, answer, rival):
        own, other = (
            net.embed(torch.tensor([token.id for token in headscope.run(each, folder).tokens]))
            for each in (text, contrast)
        )
        answer, rival = tokenizer.convert_tokens_to_ids([answer, rival])
        return own.detach(), other.detach(), lambda logits: logits[answer] - logits[rival]

    return folder, net, [encoded(*pair) for pair in PAIRS]


def test_every_edge_has_the_score_of_integrated_gradients(subject):
    folder, net, pairs = subject
    wanted = {}
    for own, other, measure in pairs:
        on_text, on_contrast = forward(net, own)[1], forward(net, other)[1]
        for share in (0.1, 0.3, 0.5, 0.7, 0.9):
            logits, _, inputs = forward(net, torch.lerp(other, own, share).requires_grad_())
            for target, gradient in zip(
                inputs, torch.autograd.grad(measure(logits), [*inputs.values()]), strict=True
            ):
                for source in on_text:
                    score = ((on_text[source] - on_contrast[source]) * gradient).sum().item()
                    wanted[source, *target] = wanted.get((source, *target), 0) + score / 5 / len(pairs)

    circuit = headscope.circuit(EXAMPLES, folder, size=5000, check=False)
    assert (circuit.unit, circuit.candidates, circuit.searched, circuit.kept) == ("edges", 110, 4, None)
    found = {(edge.source, edge.target, edge.input): edge.score for edge in circuit.edges}
    assert found == pytest.approx({edge: wanted[edge] for edge in found}, abs=2e-4)
    assert [abs(score) for score in found.values()] == sorted(map(abs, found.values()), reverse=True)


@torch.no_grad()
def test_the_share_kept_is_that_of_a_run_with_all_other_edges_on_the_contrast(subject):
    folder, net, pairs = subject
    circuit = headscope.circuit(EXAMPLES[:2], folder, size=5000)
    own, other, measure = pairs[2 - circuit.example.line]  # the one that was not searched
    (on_text, _, _), (on_contrast, outputs, _) = forward(net, own), forward(net, other)
    for stage in circuit.stages:
        kept = {(edge.source, edge.target, edge.input) for edge in circuit.edges[: stage.size]}
        logits, _, _ = forward(
            net,
            own,
            lambda source, to, output, kept=kept: output if (source, *to) in kept else outputs[source],
        )
        share = (measure(logits) - measure(on_contrast)) / (measure(on_text) - measure(on_contrast))
        assert stage.kept.mean == pytest.approx(float(share), abs=2e-3)
    assert [stage.size for stage in circuit.stages] == [5, 10, 20, 50, 100, 110]


@pytest.mark.parametrize(
    ("family", "options", "unit"),
    [
        ("GPTNeoXForCausalLM", {}, "edges"),
        ("OPTForCausalLM", {"ffn_dim": 32, "word_embed_proj_dim": 32, "init_std": 0.3}, "edges"),
        ("Qwen3ForCausalLM", {"num_key_value_heads": 1, "head_dim": 8}, "edges"),
        ("Gemma2ForCausalLM", {"num_key_value_heads": 2, "head_dim": 8}, "heads"),
        ("BertForMaskedLM", {}, "heads"),
    ],
)
@pytest.mark.parametrize("measure", ["logit_difference", "kl"])
def test_the_whole_graph_keeps_the_whole_behaviour(family, options, unit, measure, tmp_path):
    folder = tiny_checkpoint(tmp_path, family, **options)
    circuit = headscope.circuit(EXAMPLES, folder, size=5000, measure=measure)
    assert (circuit.unit, circuit.searched, circuit.held_out) == (unit, 2, 2)
    assert circuit.kept.mean == pytest.approx(1, abs=2e-3)
    assert circuit.stages[0].kept.mean != pytest.approx(1, abs=2e-3)


def test_held_out_examples_that_cancel_out_leave_the_edges_untested():
    examples = [
        {"text": f"{lead} fox moon fox", "contrast": f"{lead} fox salt fox", "answer": first, "rival": second}
        for lead in ("lamp", "river")
        for first, second in (("moon", "salt"), ("salt", "moon"))
    ]
    circuit = headscope.circuit(examples, "tiny-decoder", size=5)
    assert (len(circuit.edges), circuit.held_out, circuit.kept) == (5, 2, None)
    assert "cannot be tested, because the held-out contrasts move" in circuit.stages[-1].summary


def test_a_translator_has_a_circuit_of_heads_in_all_three_kinds_of_attention():
    examples = [
        {
            "text": f"translate English to French: {a}",
            "contrast": f"translate English to French: {b}",
            "answer": x,
            "rival": y,
        }
        for a, b, x, y in (
            ("the cat", "the dog", "chat", "chien"),
            ("a red car", "a red house", "voiture", "maison"),
        )
    ]
    circuit = headscope.circuit(examples, T5, size=5000)
    assert (circuit.candidates, {node.head[0] for node in circuit.nodes}) == (
        144,
        {"encoder", "decoder", "cross"},
    )
    assert circuit.kept.mean == pytest.approx(1, abs=2e-3)
    with pytest.raises(headscope.HeadscopeError, match="no layers of heads"):
        headscope.circuit(examples, "tiny-rnn")
