import asyncio
from types import SimpleNamespace

from headscope.app.scheduling.budget import RESERVE, Budget
from headscope.app.scheduling.cache import Lease, SharedCache
from headscope.model.progress import listening, report
from support import GPT2, MARY, TROPHY

MB = 1 << 20


def sized(nbytes):
    async def make():
        return SimpleNamespace(nbytes=nbytes)

    return make


def test_the_least_recently_used_value_goes_when_bytes_run_out():
    async def scenario():
        cache = SharedCache(100)
        for key in "abac":
            await cache.obtain(key, sized(40))
        assert ([key in cache for key in "abc"], cache.nbytes) == ([True, False, True], 80)
        await cache.obtain("huge", sized(500))
        assert [key in cache for key in ("a", "c", "huge")] == [False, False, True]

    asyncio.run(scenario())


def test_a_job_evicts_traces_before_models_and_nothing_that_is_in_use():
    budget, traces, models = Budget(RESERVE + 300 * MB), SharedCache(1000 * MB), SharedCache(1000 * MB)
    for cache, keys in ((traces, "ab"), (models, "m")):
        budget.count(cache)
        for key in keys:
            cache[key] = SimpleNamespace(nbytes=100 * MB)
    with Lease(traces) as lease:
        lease.get("a")
        assert (budget.reserve(201 * MB), traces.nbytes) == (False, 200 * MB)
        assert budget.reserve(100 * MB)
        assert ("a" in traces, "b" in traces, "m" in models) == (True, False, True)
        assert budget.reserve(100 * MB)
        assert ("a" in traces, "m" in models, budget.reserve(40 * MB)) == (True, False, False)
    assert budget.reserve(100 * MB)
    assert traces.nbytes == 0


def test_an_abandoned_job_leaves_nothing_leased():
    cache = SharedCache(100)
    with Lease(cache) as lease:
        lease["a"] = SimpleNamespace(nbytes=40)
        assert cache.nbytes == 0
    lease.get("a")
    assert cache.unused_bytes == 40


def test_equal_requests_share_one_run_and_its_pieces_even_if_one_leaves():
    async def scenario():
        cache, runs, go, heard = SharedCache(100), [], asyncio.Event(), []

        async def make():
            runs.append(1)
            report("Generating", partial="early")
            await go.wait()
            return SimpleNamespace(nbytes=1)

        leaver = asyncio.create_task(cache.obtain("a", make))
        await asyncio.sleep(0.01)
        with listening(heard.append):
            stayer = asyncio.create_task(cache.obtain("a", make))
        await asyncio.sleep(0.01)
        leaver.cancel()
        go.set()
        assert ((await stayer).nbytes, runs, [each.partial for each in heard]) == (1, [1], ["early"])

    asyncio.run(scenario())


def test_another_view_of_the_same_text_runs_no_model(api, load, monkeypatch):
    input = {"text": f"{TROPHY} for the cache"}
    api("run", **input)
    monkeypatch.setattr(load("google-bert/bert-base-uncased"), "forward", None)
    for path, more in (
        ("attention", {"layer": 3}),
        ("overview", {}),
        ("heads", {"metric": "self"}),
        ("explain", {}),
    ):
        assert api(path, **input, **more)


def test_the_prediction_waits_until_it_is_asked_for(api, load, monkeypatch):
    model, rows = load(GPT2), []
    unembed = model.unembed
    monkeypatch.setattr(model, "unembed", lambda hidden: rows.append(len(hidden)) or unembed(hidden))
    api("attention", model=GPT2, text=f"Later. {MARY}")
    assert rows == []
    assert (api("run", model=GPT2, text=f"Later. {MARY}")["prediction"]["text"], rows) == ("Mary", [1])
