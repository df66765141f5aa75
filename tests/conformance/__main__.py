"""`./run conformance [model types]` tries architectures, each in a process of its own.

With none named it tries them all and writes the table in the docs.
"""

import gc
import json
import logging
import os
import resource
import signal
import sys
import tempfile
import warnings
from multiprocessing import get_context
from pathlib import Path

import torch
import transformers
from conformance import table, tiny, trial

from support import ROOT

SECONDS, BYTES = 120, 6 << 30  # for one architecture


def _try(model_type):
    def too_slow(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, too_slow)
    signal.alarm(SECONDS)
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    with tempfile.TemporaryDirectory() as parent:
        return model_type, trial.outcomes(model_type, Path(parent) / model_type)


def main(named):
    warnings.simplefilter("ignore")
    if 0 < len(named) < 10:  # with the traceback of each failure
        logging.basicConfig()
        logging.getLogger("headscope").setLevel(logging.INFO)
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    _try("llama")  # so that each process starts with the common modules imported
    signal.alarm(0)
    gc.freeze()
    found = {}
    with get_context("fork").Pool(min(4, os.process_cpu_count()), maxtasksperchild=1) as pool:
        for model_type, outcomes in pool.imap_unordered(_try, named or tiny.architectures()):
            print(model_type, json.dumps(outcomes), flush=True)
            found[model_type] = outcomes
    if not named:
        (ROOT / "docs/architectures.md").write_text(table.page(found), "utf-8")
    gc.unfreeze()
    return any(each[job][0] == trial.WRONG for each in filter(None, found.values()) for job in trial.JOBS)


sys.exit(main(sys.argv[1:]))
