import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The counterpart of drivers/expiry.h. */
final class Expiry {
  static Map<String, Double> time(int count, int leadMillis) {
    for (int round = 0; round < Meter.WARM_UP_ROUNDS; round++) {
      once(200_000, 400);
    }
    return once(count, leadMillis);
  }

  private static Map<String, Double> once(int count, int leadMillis) {
    long[] lateness = new long[count];
    var left = new AtomicInteger(count);
    var allFired = new CompletableFuture<Void>();
    var figures = Meter.once(count, () -> {
      long first = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(leadMillis);
      for (int i = 0; i < count; i++) {
        int index = i;
        long deadline = first + TimeUnit.SECONDS.toNanos(1) / count * i;
        new CompletableFuture<Integer>()
            .orTimeout(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)
            .thenApply(Chains.INCREMENT)
            .whenComplete((_, _) -> {
              lateness[index] = System.nanoTime() - deadline;
              if (left.decrementAndGet() == 0) {
                allFired.complete(null);
              }
            });
      }
      allFired.join();
    });
    Arrays.sort(lateness);
    figures.put("early", (double) Arrays.stream(lateness).filter(late -> late < 0).count());
    figures.put("p50_us", lateness[count / 2] / 1e3);
    figures.put("p99_us", lateness[count * 99 / 100] / 1e3);
    return figures;
  }
}
