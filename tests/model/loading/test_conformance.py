"""One architecture of each kind. `./run conformance` tries them all."""

import pytest
from conformance import trial
from conformance.trial import JOBS, NOT_ITS_JOB, REFUSED, RIGHT

pytestmark = pytest.mark.filterwarnings("ignore")  # those of many architectures' own code

# With the jobs that it must refuse, and a part of the cause.
KINDS = {
    "mixtral": {},
    "lfm2": {},  # convolutions between its attention layers
    "gemma3n_text": {},  # later layers share keys with earlier ones
    "laguna": {},  # its layers differ in their heads
    "gpt_neo": {},  # attention code of its own
    "xlnet": {"positions": "no table"},
    "big_bird": {},
    "switch_transformers": {},
    "llava": {},
    "qwen2_vl": {},
    "gemma3": {},
    "clip": {},
    "deit": {},
    "vit_mae": {},
    "yolos": {},
    "swin": dict.fromkeys(("edit", "sweep", "attribute"), "finished weights") | {"positions": "no table"},
    "wav2vec2": {"positions": "no table"},
    "mamba": dict.fromkeys(JOBS, "has no attention"),
    "longformer": dict.fromkeys(JOBS, "not a matrix over its tokens"),
}


@pytest.mark.parametrize("model_type", KINDS)
def test_each_job_is_right_or_refused_with_its_cause(model_type, tmp_path):
    found = trial.outcomes(model_type, tmp_path)
    assert not found.get("text_only")
    for job in JOBS:
        outcome, why = found[job]
        if cause := KINDS[model_type].get(job):
            assert (outcome, cause in why) == (REFUSED, True), (job, why)
        else:
            assert outcome in ((RIGHT,) if job == "run" else (RIGHT, NOT_ITS_JOB)), (job, why)
