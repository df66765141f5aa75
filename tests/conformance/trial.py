"""Try each job on one architecture, against the stock model's own eager pass."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch
from conformance import checkpoints, eager

from headscope.model.analysis.overview import OverviewRequest, overview
from headscope.model.analysis.positions import PositionsRequest, positions
from headscope.model.analysis.session import Session
from headscope.model.attribution.attribute import AttributeRequest, attribute
from headscope.model.errors import HeadscopeError
from headscope.model.experiments.sweep import SweepRequest, sweep
from headscope.model.loading.load import load
from headscope.model.running.predict import prediction_of
from headscope.model.running.run import run

JOBS = ("run", "generate", "edit", "sweep", "attribute", "positions")
RIGHT, REFUSED, NOT_ITS_JOB, WRONG = "right", "refused", "not its job", "wrong"
TOLERANCE = 2e-4


class NotItsJobError(Exception):
    """Such as generating, for an encoder."""


def outcomes(model_type, folder):
    """`{job: (outcome, why)}` and the architecture's kind, or None where no tiny stock model of it runs."""
    if (stock := checkpoints.saved(model_type, folder)) is None:
        return None
    models = []
    loading = _outcome(lambda: models.append(load(folder)))
    if not models:
        return {"kind": stock.kind, "attends": stock.attends} | dict.fromkeys(JOBS, loading)
    trial = Trial(stock, models[0])
    found = {job: _outcome(getattr(trial, job)) for job in JOBS}
    return {"kind": stock.kind, "attends": stock.attends, "text_only": stock.text_only(models[0])} | found


def _outcome(job):
    try:
        with torch.no_grad():
            job()
    except NotItsJobError:
        return NOT_ITS_JOB, ""
    except HeadscopeError as error:
        # These files are whole, so a refusal that can only repeat an exception has not found the true cause.
        return WRONG if "could not be loaded" in str(error) else REFUSED, str(error)
    except Exception as error:
        logging.getLogger("headscope").info("A job failed", exc_info=True)
        return WRONG, f"{type(error).__name__}: {error}"
    return RIGHT, ""


@dataclass
class Trial:
    stock: checkpoints.Stock
    model: object

    @cached_property
    def input(self):
        return self.stock.input(self.model)

    @cached_property
    def trace(self):
        return run(self.model, self.input)

    def run(self):
        output = self._compare(self.trace)
        assert overview(self.trace, OverviewRequest(size=4)).pictures.any()
        prediction, logits = prediction_of(self.trace), self._logits(output)
        says_so = any("is not read" in note for note in self.trace.notes)
        assert says_so or (logits is None) == (prediction.task == "none"), "its head is lost"
        for slot in prediction.slots:
            expected, top = self._row(logits, slot.position).softmax(-1), slot.candidates[0]
            _assert_close(top.probability, expected.max(), "the prediction")
        for score in prediction.scores[:1]:
            _assert_close(score.value, logits.flatten()[0], "the score")

    def generate(self):
        if self.trace.info.task not in ("next_token", "output_text"):
            raise NotItsJobError
        trace = run(self.model, self.input.replace(max_new_tokens=4, target=None))
        logits = self._logits(self._compare(trace))[0]
        rows = [token.index for token in trace.rows.tokens if token.predicts]
        for row, step in zip(rows, trace.generation.steps, strict=True):
            _assert_close(
                step.alternatives[0].probability, logits[row].softmax(-1).max(), "a generated token"
            )

    def edit(self):
        kind, layer, output = self._silenced
        edit = {"type": "silence", "kind": kind, "layer": layer, "head": 1}
        input = type(self.input)(**dict(self.input) | {"edits": [edit]}).holding(self.input.file)
        edited = run(self.model, input)
        self._compare(edited, output, skip=(kind, layer))

    def sweep(self):
        kind, layer, silenced = self._silenced
        position = self._position
        effects = sweep(self.trace, SweepRequest(answer=0, rival=1, kind=kind, position=position))
        before, after = (self._row(self._logits(each), position) for each in (self._output, silenced))
        _assert_close(effects.baseline, before[0] - before[1], "the baseline")
        _assert_close(effects.effects[layer, 1], (after[0] - after[1]) - (before[0] - before[1]), "an effect")

    def attribute(self):
        trace, position = self.trace, self._position
        request = AttributeRequest(answer=0, rival=1, position=position, deletions=2)
        found = attribute(trace, request, Session(trace))
        before = self._row(self._logits(self._output), position)
        _assert_close(found.value, before[0] - before[1], "the outcome")
        assert found.scores.isfinite().all()
        assert found.scores.count_nonzero() >= min(3, len(found.scores)), "the gates found nothing"
        if found.unit == "word":
            source = next(each for each in found.sources if each.probability_without is not None)
            kept = [index for index in range(len(trace.source.ids)) if index not in source.tokens]
            moved = position if trace.target or position is None else kept.index(position)
            output = eager.forward(self.stock.reader(self.trace), self.stock.inputs(trace, kept))
            _assert_close(
                source.probability_without,
                self._row(self._logits(output), moved).softmax(-1)[0],
                "a deletion",
            )

    def positions(self):
        trace, kind = self.trace, self.trace.kind(None)
        for layer in trace.info.kinds[kind].attending()[:4]:
            found = positions(trace, PositionsRequest(layer=layer))
            if found.scheme == "unknown":
                raise HeadscopeError(found.description)
            eager.check_positions(self.stock.reader(self.trace), self.stock.inputs(trace), found)

    @cached_property
    def _output(self):
        return eager.forward(self.stock.reader(self.trace), self.stock.inputs(self.trace))

    @cached_property
    def _silenced(self):
        """The stock model's output without head 1 of its first attention layer."""
        kind = self.trace.kind(None)
        with eager.Silencing(self._expected(self.trace, self._output)[kind][0], 1) as silencing:
            output = eager.forward(self.stock.reader(self.trace), self.stock.inputs(self.trace))
        assert silencing.found or not self.trace.info.editable, "the stock model's head was not found"
        return kind, self.trace.info.kinds[kind].attending()[0], output

    @cached_property
    def _position(self):
        trace = self.trace
        if trace.info.task in ("none", "score"):
            raise NotItsJobError
        if trace.info.task == "tags":
            return 3
        if trace.info.task == "masked_word":
            return trace.source.ids.index(self.model.tokenizer.mask_id)
        return None if trace.info.task == "class" else len((trace.target or trace.source).tokens) - 1

    def _expected(self, trace, output):
        found = eager.weights(output)
        if None in found:
            found[trace.kind(None)] = found.pop(None)
        return found

    def _compare(self, trace, output=None, skip=None):
        output = output or eager.forward(self.stock.reader(self.trace), self.stock.inputs(trace))
        for kind, layers in self._expected(trace, output).items():
            attending = trace.info.kinds[kind].attending()
            if trace.record(kind, 0).mask.tiled:  # the stock model hands out only each stage's last layer
                attending = [end - 1 for end in accumulate(self.stock.network.config.depths)]
            assert len(attending) == len(layers), f"{len(layers)} layers attend, not {len(attending)}"
            for layer, weights in zip(attending, layers, strict=True):
                record = trace.record(kind, layer)
                found = record.weights(None, torch.arange(len(trace.queries(kind).tokens)))
                found, weights = eager.comparable(found, weights)
                assert found.shape[-1] == len(trace.keys(kind).tokens), "the keys are not the tokens"
                if (kind, layer) != skip:
                    _assert_close(found, weights, f"layer {layer} of the {kind}")
        if skip and trace.hidden is not None:
            _assert_close(
                trace.model.unembed(trace.hidden[-1:])[0], self._logits(output)[0, -1], "the logits"
            )
        return output

    def _logits(self, output):
        with suppress(AttributeError):
            return output.logits_per_text
        detects = "pred_boxes" in output
        return None if detects else getattr(output, "logits", None)

    def _row(self, logits, position):
        return logits[0] if logits.ndim == 2 else logits[0, position]


def _assert_close(found, expected, what):
    found = torch.as_tensor(found)
    assert found.shape == expected.shape, f"{what} has the shape {found.shape}, not {expected.shape}"
    error = float((found - expected).abs().max())
    assert error < TOLERANCE * max(1, float(expected.abs().max())), f"{what} is off by {error:.2g}"
