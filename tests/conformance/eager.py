"""What the stock model computes, found with no code of Headscope's."""

import torch
from torch.overrides import TorchFunctionMode

_PRODUCTS = {"matmul", "__matmul__", "bmm", "einsum"}


def forward(network, inputs):
    return network(**inputs, output_attentions=True)


def weights(output):
    """`{kind: [layer's weights]}`, where a model of one stack has the kind None."""
    if output.get("text_model_output"):
        return {
            "decoder": output.text_model_output.attentions,
            "encoder": output.vision_model_output.attentions,
        }
    names = {"encoder": "encoder_attentions", "decoder": "decoder_attentions", "cross": "cross_attentions"}
    names = names if getattr(output, "encoder_attentions", None) else {None: "attentions"}
    found = {kind: getattr(output, name, None) or () for kind, name in names.items()}
    return {kind: [each for each in layers if each is not None] for kind, layers in found.items()}


class Silencing(TorchFunctionMode):
    """Zeroes one head in the product that is handed these very weights, `[1, head, query, key]`."""

    def __init__(self, weights, head):
        super().__init__()
        self.weights, self.head, self.found = weights, head, False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if getattr(func, "__name__", "") in _PRODUCTS and not self.found:
            args = [self._silenced(each) for each in args]
        return func(*args, **kwargs or {})

    def _silenced(self, given):
        if not (isinstance(given, torch.Tensor) and given.numel() == self.weights.numel()):
            return given
        if not torch.allclose(given.flatten(), self.weights.flatten(), atol=1e-7):
            return given
        self.found = True
        return self.weights.index_fill(1, torch.tensor(self.head), 0).reshape(given.shape)


def comparable(found, weights):
    """Both as `[head, query, key]`. Windows are compared by each row's weights in order of size."""
    if len(weights) == 1 and weights.shape[-1] == found.shape[-1]:
        return found, weights[0]
    share = (
        found.shape[-1] // weights[:, 0, :, 0].numel()
    )  # how many of the first layer's patches a token holds
    tops = (found.amax(-1) * share, weights.amax(-1).transpose(0, 1).flatten(1).repeat_interleave(share, 1))
    return tuple(each.sort().values[:, None] for each in tops)


class Watching(TorchFunctionMode):
    """Keeps the output of every operation."""

    def __init__(self):
        super().__init__()
        self.outputs = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        output = func(*args, **kwargs or {})
        if isinstance(output, torch.Tensor) and output.is_complex():
            self.outputs.append(("sin", output.imag))
        elif isinstance(output, torch.Tensor) and output.is_floating_point() and output.ndim:
            self.outputs.append((getattr(func, "__name__", ""), output.clone()))
        return output


def check_positions(network, inputs, found):
    """A table or a rotation must be one that the stock model computes on this input."""
    with Watching() as watching:
        network(**inputs)

    def is_computed(values):
        rows = (
            each.reshape(-1, len(values)) for _, each in watching.outputs if each.shape[-1] == len(values)
        )
        return any(((each - values).abs().amax(1) < 1e-4).any() for each in rows)

    if found.scheme in ("learned", "sinusoidal"):
        tables = [each.flatten(0, -2) for each in network.parameters() if each.ndim > 1]
        watching.outputs += [("", each) for each in tables]
        assert is_computed(found.values[-1]), "that table is not the model's"
    elif found.scheme == "rotary":
        sines = [each.flatten() for name, each in watching.outputs if name == "sin"]
        sines += [each.imag.flatten() for each in network.buffers() if each.is_complex()]
        sines += [each.flatten() for _, each in watching.outputs if not sines]
        gaps = (found.sines[2, :, None] - torch.cat(sines)[:200_000]).abs()
        assert gaps.amin(1).max() < 1e-4, "that rotation is not the model's"
