"""The fresh process that scores rows for a fork. `forks.py` starts it, and alone writes to it."""

import contextlib
import os
import pickle
import signal
import sys
from functools import lru_cache

from oddsmith.api.forks import pickled
from oddsmith.api.model import Model
from oddsmith.language import set_language

_MOST_MODELS = 8


@lru_cache(_MOST_MODELS)
def _model(record: bytes) -> Model:
    return Model(pickle.loads(record))


def _answer(question: bytes) -> object:
    try:
        record, language, folder, (method, args, keywords) = pickle.loads(question)
        set_language(language)
        os.chdir(folder)
        return getattr(_model(record), method)(*args, **keywords)
    except Exception as error:  # It is raised again in the process that asked.
        return error


def serve() -> None:
    # Ctrl-C reaches the whole group, and is the asker's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(pickled(_answer(pickle.load(sys.stdin.buffer))), answers)
            answers.flush()
