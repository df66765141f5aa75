import asyncio
import gc
import threading
import weakref

import pytest

from headscope.app.http.errors import BusyError
from headscope.app.scheduling.budget import RESERVE, Budget
from headscope.app.scheduling.scheduler import Scheduler
from headscope.model.analysis.cost import Cost
from headscope.model.progress import Stopped, report

MB = 1 << 20


class Held:
    """Work that goes on until it is let go, and notes the order in which it started."""

    def __init__(self):
        self.go, self.started, self.stopped = threading.Event(), [], threading.Event()

    def __call__(self, name):
        def work():
            self.started.append(name)
            try:
                while not self.go.wait(0.01):
                    report("Working")
            except Stopped:
                self.stopped.set()
            return name

        return work


def budget_of(nbytes):
    """The rest is set aside, so that the size of this process never makes a job collect garbage first."""
    return Budget(1 << 50, (1 << 50) - nbytes - RESERVE)


def scheduler_of(workers, queue=100, patience=60):
    return Scheduler(workers, queue, budget_of(100 * MB), patience)


def scenario(test):
    return lambda: asyncio.run(asyncio.wait_for(test(Held()), 20))


async def begun(*jobs):
    tasks = [asyncio.create_task(job) for job in jobs]
    await asyncio.sleep(0.2)
    return tasks


@scenario
async def test_a_full_queue_refuses_and_abandoned_work_stops(held):
    scheduler = scheduler_of(1, queue=1)
    (task,) = await begun(scheduler.run(held("a")))
    with pytest.raises(BusyError):
        await scheduler.run(int)
    task.cancel()
    assert await asyncio.to_thread(held.stopped.wait, 5)
    assert await scheduler.run(lambda: 7, finishing=True) == 7


@scenario
async def test_long_jobs_never_hold_up_short_ones(held):
    scheduler = scheduler_of(1)
    long = await begun(
        *(scheduler.run(held(n), Cost(seconds)) for n, seconds in enumerate([1, 1, 60, 60, 60]))
    )
    assert await asyncio.gather(*(scheduler.run(lambda: 7) for _ in range(60))) == [7] * 60
    assert sorted(held.started) == [0, 2, 3]
    held.go.set()
    assert await asyncio.gather(*long) == [0, 1, 2, 3, 4]


@scenario
async def test_a_run_waits_for_memory_and_an_answer_goes_before_it(held):
    scheduler = scheduler_of(2)
    large = Cost(1, 60 * MB)
    runs = [scheduler.run(held(name), large) for name in ("first run", "second run")]
    tasks = await begun(*runs, scheduler.run(held("answer"), large, finishing=True))
    assert held.started == ["first run"]
    held.go.set()
    await asyncio.gather(*tasks)
    assert held.started == ["first run", "answer", "second run"]


@scenario
async def test_an_idle_lane_waits_for_memory_too_and_is_not_overtaken_but_by_small_jobs(held):
    scheduler = scheduler_of(2)
    jobs = {"first": Cost(1, 50 * MB), "large": Cost(60, 90 * MB), "later": Cost(1, 50 * MB)}
    tasks = await begun(*(scheduler.run(held(name), cost) for name, cost in jobs.items()))
    assert await scheduler.run(lambda: 7, Cost(0, 32 * MB)) == 7
    assert held.started == ["first"]
    held.go.set()
    await asyncio.gather(*tasks)
    assert held.started == list(jobs)


@scenario
async def test_a_job_that_waits_too_long_is_refused_and_a_running_one_is_not(held):
    scheduler = scheduler_of(1, patience=0.05)
    running, waiting = await begun(scheduler.run(held("a")), scheduler.run(held("b")))
    assert isinstance(waiting.exception(), BusyError)
    held.go.set()
    assert (await running, held.started) == ("a", ["a"])


@scenario
async def test_a_job_waits_for_an_unsent_reply(held):
    scheduler = Scheduler(1, 100, budget := budget_of(100 * MB), 60)
    with budget.sending(60 * MB):
        (task,) = await begun(scheduler.run(held("a"), Cost(1, 60 * MB)))
        assert held.started == []
    held.go.set()
    assert await task == "a"


@scenario
async def test_waiting_items_run_as_one_batch_and_fail_alone(held):
    scheduler, batches = scheduler_of(1), []

    def halve(items):
        batches.append(items)
        return [ValueError(item) if item % 2 else item // 2 for item in items]

    tasks = await begun(
        scheduler.run(held("a")), *(scheduler.run_batched(halve, n, "key", Cost()) for n in (2, 3, 4))
    )
    held.go.set()
    _, two, three, four = await asyncio.gather(*tasks, return_exceptions=True)
    assert (batches, two, type(three), four) == ([[2, 3, 4]], 1, ValueError, 2)


def test_a_result_is_freed_without_the_garbage_collector():
    class Large:
        pass

    async def main():
        scheduler = scheduler_of(1)
        result = weakref.ref(await scheduler.run(Large))
        for _ in range(2):
            await asyncio.sleep(0.05)
            await scheduler.run(lambda: None)
        return result()

    gc.disable()
    try:
        assert asyncio.run(main()) is None
    finally:
        gc.enable()
