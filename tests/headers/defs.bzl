"""erelong's public headers, for the tests that cover each of them."""

# Each header outside adapters/, and its target.
PUBLIC_HEADERS = {
    "erelong/{}.h".format(path): "//" + path.replace("/", ":")
    for path in [
        "executors/bad_option",
        "executors/conformance",
        "executors/default_factory",
        "executors/error_handler",
        "executors/executor",
        "executors/plugin",
        "executors/refusal",
        "executors/serial",
        "executors/stats",
        "executors/tbb_arena",
        "executors/thread_pool",
        "futures/borrow",
        "futures/call",
        "futures/combine",
        "futures/context",
        "futures/coroutine",
        "futures/future",
        "futures/hedge",
        "futures/limit",
        "futures/loop",
        "futures/matchers",
        "futures/result",
        "futures/retry",
        "futures/retry_budget",
        "futures/scope",
        "futures/shared",
        "futures/simulation",
        "futures/timeout",
        "futures/trace",
        "timers/deadline",
        "timers/manual_clock",
        "timers/timer",
    ]
} | {"erelong/executors/default.h": "//executors:default_executor"}
