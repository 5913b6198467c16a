import io.reactivex.rxjava3.core.Emitter;
import io.reactivex.rxjava3.core.Flowable;
import io.reactivex.rxjava3.core.Scheduler;
import io.reactivex.rxjava3.schedulers.Schedulers;
import java.util.Map;
import java.util.concurrent.ForkJoinPool;

/** RxJava's side of drivers/streams.h. It has no channel whose sender can wait for room. */
final class Streams {
  private static final long ITEMS = 20_000_000;
  private static final long CALLS = 400_000;
  private static final int CALLS_AT_ONCE = 16;
  private static final int MAP_WORKERS = 2;

  static Map<String, Double> generator() {
    Flowable<Long> numbers =
        Flowable.generate(
            () -> new long[1],
            (long[] next, Emitter<Long> out) -> {
              if (next[0] < ITEMS) {
                out.onNext(next[0]++);
              } else {
                out.onComplete();
              }
            });
    return summing(ITEMS, numbers, sumBelow(ITEMS));
  }

  static Map<String, Double> mapFilterSum() {
    var triples = Flowable.rangeLong(0, ITEMS).map(item -> 3 * item);
    return summing(ITEMS, triples.filter(item -> item % 2 == 0), 6 * sumBelow(ITEMS / 2));
  }

  static Map<String, Double> mapConcurrently() {
    Scheduler workers = Schedulers.from(new ForkJoinPool(MAP_WORKERS));
    Flowable<Long> triples =
        Flowable.rangeLong(0, CALLS)
            .concatMapEager(
                item -> Flowable.fromCallable(() -> 3 * item).subscribeOn(workers),
                CALLS_AT_ONCE,
                1);
    return summing(CALLS, triples, 3 * sumBelow(CALLS));
  }

  private static long sumBelow(long count) {
    return count * (count - 1) / 2;
  }

  private static Map<String, Double> summing(long items, Flowable<Long> stream, long expected) {
    return Meter.warm(
        items,
        () -> {
          // An array, so that the sum is not boxed for each item.
          long[] sum = stream.collect(() -> new long[1], (s, item) -> s[0] += item).blockingGet();
          if (sum[0] != expected) {
            throw new AssertionError("The workload expected that every item would arrive once.");
          }
        });
  }
}
