"""Every code sample in the manual of release 0.1.0 still runs."""

import json
import shlex
import shutil

import pytest

from oddsmith.cli.main import run
from oddsmith.model.record import FORMAT
from tests.released.cases import MANUAL
from tests.support import BUNDLED

PAGES = json.loads(MANUAL.read_text(encoding="utf-8"))
DONE, ALARM = 0, 3


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_samples_run(page, tmp_path, monkeypatch):
    for path in BUNDLED.glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for sample in PAGES[page]:
        if "python" in sample:
            # The number of the format that is written now is the one thing that must differ.
            code = sample["python"].replace('model["format"] == 1', f'model["format"] == {FORMAT}')
            exec(compile(code, page, "exec"), namespace)
        else:
            assert run(shlex.split(sample["bash"], comments=True)[1:]) in (DONE, ALARM), sample["bash"]
