import threading

import pytest

from oddsmith.threads import is_pool_thread, map_in_order


@pytest.fixture(params=["2", "5"], autouse=True)
def several_threads(request, monkeypatch):
    monkeypatch.setenv("ODDSMITH_THREADS", request.param)


def test_the_caller_takes_tasks_while_it_would_wait():
    caller, has_taken_part = threading.current_thread(), threading.Event()

    def task(number):
        if threading.current_thread() is caller:
            has_taken_part.set()
        return number, has_taken_part.wait(30), is_pool_thread()

    assert list(map_in_order(task, range(40))) == [(number, True, True) for number in range(40)]
    assert not is_pool_thread()


def test_the_error_is_that_of_the_first_task_to_have_one():
    later_has_failed = threading.Event()

    def task(number):
        if number == 0:
            later_has_failed.wait(30)
        later_has_failed.set()
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
        list(map_in_order(task, range(9)))
    assert not is_pool_thread()
