import io.netty.util.HashedWheelTimer;
import io.netty.util.Timeout;
import java.lang.ref.Reference;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.Stream;

/** The counterpart of drivers/in_flight.h. */
final class InFlight {
  private static final int LIMIT_SECONDS = 10;

  /** Counts successes. One thread at a time adds, and any may read. */
  static final class Tally {
    private static final int MIDDLE = 16; // The other cells are padding.
    private final AtomicLongArray cells = new AtomicLongArray(2 * MIDDLE);

    void add(boolean succeeded) {
      if (!succeeded) {
        System.err.println("The workload expected that every request would succeed.");
        Runtime.getRuntime().halt(1);
      }
      cells.setRelease(MIDDLE, cells.getPlain(MIDDLE) + 1);
    }

    long count() {
      return cells.get(MIDDLE);
    }
  }

  interface Client<Slot> {
    Slot start(Tally tally);

    void finish(Slot slot, int value, Tally tally);

    void catchUp();
  }

  /** The main job. Its stage runs on the pool, or inline if that is null. */
  record Request(Executor pool) implements Client<CompletableFuture<Integer>> {
    @Override
    public CompletableFuture<Integer> start(Tally tally) {
      var promise = new CompletableFuture<Integer>().orTimeout(LIMIT_SECONDS, TimeUnit.SECONDS);
      var staged =
          pool == null
              ? promise.thenApply(Chains.INCREMENT)
              : promise.thenApplyAsync(Chains.INCREMENT, pool);
      staged.whenComplete((_, error) -> tally.add(error == null));
      return promise;
    }

    @Override
    public void finish(CompletableFuture<Integer> promise, int value, Tally tally) {
      promise.complete(value);
    }

    @Override
    public void catchUp() {
      new CompletableFuture<Integer>().completeOnTimeout(0, 1, TimeUnit.MICROSECONDS).join();
    }
  }

  /** The main job with the value and the stage of drivers/text.h. */
  static final class TextRequest implements Client<CompletableFuture<String>> {
    private static final int TEXT_SIZE = 40;

    @Override
    public CompletableFuture<String> start(Tally tally) {
      var promise = new CompletableFuture<String>().orTimeout(LIMIT_SECONDS, TimeUnit.SECONDS);
      promise
          .thenApply(text -> text)
          .whenComplete((text, error) -> tally.add(error == null && text.length() == TEXT_SIZE));
      return promise;
    }

    @Override
    public void finish(CompletableFuture<String> promise, int value, Tally tally) {
      promise.complete("x".repeat(TEXT_SIZE));
    }

    @Override
    public void catchUp() {
      new Request(null).catchUp();
    }
  }

  /** Netty's wheel. The JDK's schedulers take several times as long, and so are not entered. */
  static final class NettyTimer implements Client<Timeout> {
    // One lap of the wheel outlasts the limit.
    private final HashedWheelTimer timer = new HashedWheelTimer(1, TimeUnit.MILLISECONDS, 16384);

    @Override
    public Timeout start(Tally tally) {
      return timer.newTimeout(_ -> {}, LIMIT_SECONDS, TimeUnit.SECONDS);
    }

    @Override
    public void finish(Timeout timeout, int value, Tally tally) {
      tally.add(timeout.cancel());
    }

    @Override
    public void catchUp() {
      var done = new CompletableFuture<Void>();
      timer.newTimeout(_ -> done.complete(null), 0, TimeUnit.SECONDS);
      done.join();
    }
  }

  private static final class Ring<Slot> {
    private final Tally tally = new Tally();
    private final Client<Slot> client;
    private final Slot[] slots;
    private int oldest;
    private long finished;

    @SuppressWarnings("unchecked")
    Ring(Client<Slot> client, int size) {
      this.client = client;
      slots = (Slot[]) new Object[size];
    }

    Ring<Slot> fill() {
      for (int i = 0; i < slots.length; i++) {
        slots[i] = client.start(tally);
      }
      client.catchUp();
      return this;
    }

    void turn(int steps) {
      int at = oldest;
      for (int i = 0; i < steps; i++) {
        client.finish(slots[at], Chains.FIRST_VALUE + i, tally);
        slots[at] = client.start(tally);
        if (++at == slots.length) {
          at = 0;
        }
      }
      oldest = at;
      finished += steps;
      client.catchUp();
      Meter.pollUntil(() -> tally.count() == finished);
    }
  }

  static Map<String, Double> time(Client<?> client, int inFlight, int steps, int threads) {
    var rings = Stream.generate(() -> new Ring<>(client, inFlight).fill()).limit(threads).toList();
    var callers = Executors.newFixedThreadPool(threads);
    return Meter.warm(steps, () -> rings.stream()
        .map(ring -> CompletableFuture.runAsync(() -> ring.turn(steps / threads), callers))
        .toList()
        .forEach(CompletableFuture::join));
  }

  /** Counts only the live heap, and not the room that the collector needs. */
  static Map<String, Double> memory(Client<?> client) {
    final int inFlight = 1_000_000;
    var ring = new Ring<>(client, inFlight);
    long before = liveHeap();
    ring.fill();
    double bytes = liveHeap() - before;
    Reference.reachabilityFence(ring);
    return Map.of("bytes", bytes / inFlight);
  }

  private static long liveHeap() {
    System.gc();
    return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
  }
}
