"""What is compared, and the target of each comparison."""

from dataclasses import dataclass

# The figures that workloads report. Less is better in all of them.
FIGURES = {
    "wall": "wall ns",
    "cpu": "CPU ns",
    "p50_us": "p50 late us",
    "p99_us": "p99 late us",
    "bytes": "bytes",
}


@dataclass(frozen=True)
class Row:
    """Met if, in every figure, the best rival's is `target` times erelong's."""

    title: str
    workload: str
    peers: tuple[str, ...]  # Keys of builds.PEERS. Each must have the workload.
    target: float = 2
    figures: tuple[str, ...] = ("wall", "cpu")
    only_rival: str | None = None


_CHAINS = ("Folly", "Java")
_TIMERS = (*_CHAINS, "Asio")
_MAIN_JOB = (*_TIMERS, "Tokio", "Go")
_POOLS = (*_TIMERS, "oneTBB")
_COROUTINES = ("Folly coro", "Tokio", "Go")
_OPERATORS = (*_COROUTINES, "Java")
_MUTEXES = ("Folly coro", "Tokio")

# Targets under 2 are those near a floor, such as the clock or a thread's wake-up.
ROWS = [
    Row("Main job, 10,000 in flight", "main_job/10k_in_flight", _MAIN_JOB, 3),
    Row("Main job, 1 in flight", "main_job/1_in_flight", _MAIN_JOB, 3),
    Row("Main job, 1,000,000 in flight", "main_job/1M_in_flight", _MAIN_JOB, 3),
    Row("Main job, 2 threads", "main_job/2_threads", _MAIN_JOB, 3),
    Row("Main job, stage on a pool", "main_job/stage_on_a_pool", _MAIN_JOB),
    Row("Main job, with a string", "main_job/string_value", _MAIN_JOB),
    Row("Whole request, 100 in flight", "whole_request/100_in_flight", _COROUTINES),
    Row("Whole request, 10,000 in flight", "whole_request/10k_in_flight", _COROUTINES),
    Row("Whole request, on a pool", "whole_request/on_a_pool", _COROUTINES),
    Row("200,000 timeouts fire in 1 s", "expiry/200k_a_second", _TIMERS, 2, ("cpu",)),
    Row(
        "Lateness, 200,000 in 1 s",
        "expiry/200k_a_second",
        _TIMERS,
        target=1,
        figures=("p99_us",),
        only_rival="Folly",
    ),
    Row("Lateness, 200 in 1 s", "expiry/200_a_second", _TIMERS, 1.5, ("p50_us",)),
    Row("Schedule and cancel, 10,000", "schedule_and_cancel/10k_pending", _TIMERS, 1),
    Row("Schedule and cancel, 1,000,000", "schedule_and_cancel/1M_pending", _TIMERS, 1),
    Row("Memory of a request", "memory/1M_in_flight", _MAIN_JOB, 2, ("bytes",), "Java"),
    Row("Promise, one stage, set", "chain/1_stage", _CHAINS),
    Row("Ten stages", "chain/10_stages", _CHAINS),
    Row("All of 1,000, an input", "fan_in/all_of_1000", _CHAINS),
    Row("An error past five stages", "chain/error_past_5_stages", _CHAINS),
    Row("One co_await", "fan_in/co_await_1000", ("Folly",)),
    Row("Mutex, uncontended", "mutex/uncontended", _MUTEXES, 1.5),
    Row("Mutex, 100 tasks", "mutex/contended", _MUTEXES, 1.5),
    Row("Mutex, 100 tasks, 2 threads", "mutex/contended_on_2_threads", _MUTEXES, 1.5),
    Row("Channel, on 1 thread", "stream/channel_on_1_thread", _COROUTINES),
    Row("Channel, across 2 threads", "stream/channel_across_2", _COROUTINES),
    Row("Channel, from 4 producers", "stream/channel_from_4", _COROUTINES),
    Row("A generator's item", "stream/generator", _OPERATORS),
    Row("Map, filter and sum", "stream/map_filter_sum", _OPERATORS),
    Row("A map of 16 at once", "stream/map_16_at_once", _OPERATORS),
    Row("A receive under a timeout", "stream/receive_under_timeout", _COROUTINES),
    Row("A task to 1 worker", "pool/1_worker", _POOLS),
    Row("A task to 2 workers", "pool/2_workers", _POOLS),
    Row("A hop between two pools", "pool/hop_between_two", _POOLS, 1),
]
