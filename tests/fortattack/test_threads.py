import threading

import pytest

from fortattack.utils.threads import num_threads, parallel_map, set_threads, split


@pytest.fixture(autouse=True)
def three_threads():
    usual = num_threads()
    set_threads(3)
    yield
    set_threads(usual)


def test_split_gives_each_thread_a_part_unless_the_parts_get_too_short():
    assert split(10, least=1) == [slice(0, 3), slice(3, 6), slice(6, 10)]
    assert split(10, least=5) == [slice(0, 5), slice(5, 10)]
    assert split(10, least=50) == [slice(0, 10)]


def test_items_run_at_the_same_time():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(parallel_map(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_nested_calls_finish_and_keep_their_order():
    table = parallel_map(lambda row: parallel_map(lambda column: (row, column), range(5)), range(7))
    assert table == [[(row, column) for column in range(5)] for row in range(7)]


def test_an_error_on_another_thread_reaches_the_caller():
    meeting, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def fail_elsewhere(_):
        meeting.wait()
        if threading.current_thread() is not caller:
            raise KeyError("elsewhere")

    with pytest.raises(KeyError, match="elsewhere"):
        parallel_map(fail_elsewhere, range(2))


def test_a_caller_that_has_run_out_of_items_helps_with_the_work_of_the_others():
    set_threads(2)
    outer, inner, caller = (
        threading.Barrier(2, timeout=30),
        threading.Barrier(2, timeout=30),
        threading.current_thread(),
    )

    def item(_):
        outer.wait()
        if threading.current_thread() is caller:
            return []
        return parallel_map(lambda _: (inner.wait(), threading.current_thread())[1], range(2))

    assert caller in [thread for threads in parallel_map(item, range(2)) for thread in threads]


def test_a_job_inside_another_is_cut_for_half_the_threads_whoever_takes_it():
    assert parallel_map(lambda _: split(9, least=1), range(6)) == [[slice(0, 4), slice(4, 9)]] * 6
    assert len(split(9, least=1)) == 3
