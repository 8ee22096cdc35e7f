import pytest

import oddsmith
from oddsmith.cli.output import TaskProgress
from oddsmith.messages import Message

SECOND_PASS = Message("progress.pass", number=2)


@pytest.mark.parametrize(
    ("language", "done", "total", "unit", "line"),
    [
        ("en", 1000, 5000, "rows", "Pass 2: 1,000 of 5,000 rows, 500 rows/s, 8 s left"),
        ("zh", 1000, 5000, "rows", "第 2 遍：1,000 / 5,000 行，每秒 500 行，还需 8 秒"),
        ("en", 3, None, "", "Pass 2: 3"),
        ("en", 0, 10, "folds", "Pass 2... 2 s"),
    ],
)
def test_progress_gives_the_rate_and_the_time_left(language, done, total, unit, line):
    oddsmith.set_language(language)
    assert TaskProgress(SECOND_PASS, done, total, unit).line(2.0) == line


def test_the_clock_starts_again_with_another_task():
    earlier = TaskProgress(SECOND_PASS, 5, 10, "rows")
    assert TaskProgress(Message("progress.pass", number=2), 6, 10, "rows").continues(earlier)
    assert not TaskProgress(Message("progress.pass", number=3), 6, 10, "rows").continues(earlier)
    assert not TaskProgress(SECOND_PASS, 0, 10, "rows").continues(earlier)
