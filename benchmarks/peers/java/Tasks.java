import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.LongAdder;

/** The counterpart of drivers/tasks.h. */
final class Tasks {
  static Map<String, Double> flood(Executor pool) {
    final int tasks = 1_000_000;
    var ran = new LongAdder();
    Runnable task = ran::increment;
    return Meter.warm(tasks, () -> {
      long goal = ran.sum() + tasks;
      for (int i = 0; i < tasks; i++) {
        pool.execute(task);
      }
      Meter.pollUntil(() -> ran.sum() == goal);
    });
  }

  static Map<String, Double> hops(Executor... pools) {
    final int hops = 30_000;
    return Meter.warm(hops, () -> {
      var over = new CompletableFuture<Void>();
      hop(pools, hops, over);
      over.join();
    });
  }

  private static void hop(Executor[] pools, int left, CompletableFuture<Void> over) {
    if (left == 0) {
      over.complete(null);
    } else {
      pools[left % 2].execute(() -> hop(pools, left - 1, over));
    }
  }
}
