import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import java.util.function.IntConsumer;

/** The counterpart of drivers/chains.h. */
final class Chains {
  static final Function<Integer, Integer> INCREMENT = value -> value + 1;

  /** Values start here, above those for which Java keeps a ready-made Integer. */
  static final int FIRST_VALUE = 1000;

  // What is stored in these cannot be optimized away.
  private static Object[] escaped = new Object[2];
  private static int consumed;

  /** Java's cheapest error: one with no stack trace, which stages need not wrap. */
  private static final class Stackless extends CompletionException {
    Stackless() {
      super("failed");
    }

    @Override
    public Throwable fillInStackTrace() {
      return this;
    }
  }

  static Map<String, Double> oneStage() {
    return repeatedly(10_000_000, 1, value -> {
      var promise = newPromise();
      promise.thenAccept(result -> consumed = result);
      promise.complete(value);
    });
  }

  static Map<String, Double> tenStages() {
    return repeatedly(1_500_000, 1, value -> {
      var promise = newPromise();
      increments(promise, 9).thenAccept(result -> consumed = result);
      promise.complete(value);
    });
  }

  static Map<String, Double> errorPastFiveStages() {
    return repeatedly(2_000_000, 1, _ -> {
      var promise = newPromise();
      increments(promise, 5).handle((_, error) -> escaped[1] = error);
      promise.completeExceptionally(new Stackless());
    });
  }

  static Map<String, Double> allOfThousand() {
    final int count = 1000;
    return repeatedly(5000, count, value -> {
      @SuppressWarnings("unchecked")
      CompletableFuture<Integer>[] inputs = new CompletableFuture[count];
      for (int i = 0; i < count; i++) {
        inputs[i] = new CompletableFuture<>();
      }
      var all = CompletableFuture.allOf(inputs).thenApply(_ -> {
        int[] values = new int[count];
        for (int i = 0; i < count; i++) {
          values[i] = inputs[i].join();
        }
        return values;
      });
      for (int i = 0; i < count; i++) {
        inputs[i].complete(value + i);
      }
      escaped[0] = all.join();
    });
  }

  private static Map<String, Double> repeatedly(int count, int weight, IntConsumer step) {
    return Meter.warm((double) count * weight, () -> {
      for (int i = 0; i < count; i++) {
        // While the array stays young, stores to it skip the collector's slow barrier.
        if (i % 1024 == 0) {
          escaped = new Object[2];
        }
        step.accept(FIRST_VALUE + i);
      }
    });
  }

  private static CompletableFuture<Integer> newPromise() {
    var promise = new CompletableFuture<Integer>();
    escaped[0] = promise;
    return promise;
  }

  private static CompletableFuture<Integer> increments(
      CompletableFuture<Integer> future, int stages) {
    for (int i = 0; i < stages; i++) {
      future = future.thenApply(INCREMENT);
    }
    return future;
  }
}
