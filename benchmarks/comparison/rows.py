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
    target: float = 2
    figures: tuple[str, ...] = ("wall", "cpu")
    only_rival: str | None = None


# Targets under 2 are those near a floor, such as the clock or a thread's wake-up.
ROWS = [
    Row("Main job, 10,000 in flight", "main_job/10k_in_flight"),
    Row("Main job, 1 in flight", "main_job/1_in_flight"),
    Row("Main job, 1,000,000 in flight", "main_job/1M_in_flight"),
    Row("Main job, 2 threads", "main_job/2_threads"),
    Row("Main job, stage on a pool", "main_job/stage_on_a_pool"),
    Row("200,000 timeouts fire in 1 s", "expiry/200k_a_second", figures=("cpu",)),
    Row("Lateness, 200,000 in 1 s", "expiry/200k_a_second", 1, ("p99_us",), "Folly"),
    Row("Lateness, 200 in 1 s", "expiry/200_a_second", 1.5, ("p50_us",)),
    Row("Schedule and cancel, 10,000", "schedule_and_cancel/10k_pending", 1),
    Row("Schedule and cancel, 1,000,000", "schedule_and_cancel/1M_pending", 1),
    Row("Memory of a request", "memory/1M_in_flight", 2, ("bytes",), "Java"),
    Row("Promise, one stage, set", "chain/1_stage"),
    Row("Ten stages", "chain/10_stages"),
    Row("All of 1,000, an input", "fan_in/all_of_1000"),
    Row("An error past five stages", "chain/error_past_5_stages"),
    Row("One co_await", "fan_in/co_await_1000"),
    Row("A task to 1 worker", "pool/1_worker"),
    Row("A task to 2 workers", "pool/2_workers"),
    Row("A hop between two pools", "pool/hop_between_two", 1),
]
