import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.util.Comparator;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** Times a workload, in wall time and in the CPU time of all threads. */
final class Meter {
  static final int WARM_UP_ROUNDS = 2;
  private static final int ROUNDS = 3;

  // The JVM's own figure for the process advances in steps of 10 ms.
  private static final int CLOCK_PROCESS_CPUTIME_ID = 2;
  private static final MethodHandle CLOCK_GETTIME =
      Linker.nativeLinker()
          .downcallHandle(
              Linker.nativeLinker().defaultLookup().findOrThrow("clock_gettime"),
              FunctionDescriptor.ofVoid(ValueLayout.JAVA_INT, ValueLayout.ADDRESS));

  /** Runs the body once, and gives its times divided by the number of operations. */
  static Map<String, Double> once(double operations, Runnable body) {
    long cpu = cpuNanos();
    long wall = System.nanoTime();
    body.run();
    wall = System.nanoTime() - wall;
    cpu = cpuNanos() - cpu;
    return new TreeMap<>(Map.of("wall", wall / operations, "cpu", cpu / operations));
  }

  /** Lets the JIT compile the body, and then gives the median of a few rounds. */
  static Map<String, Double> warm(double operations, Runnable body) {
    for (int round = 0; round < WARM_UP_ROUNDS; round++) {
      once(operations, body);
    }
    return Stream.generate(() -> once(operations, body))
        .limit(ROUNDS)
        .sorted(Comparator.comparing(times -> times.get("cpu")))
        .toList()
        .get(ROUNDS / 2);
  }

  static void pollUntil(BooleanSupplier condition) {
    while (!condition.getAsBoolean()) {
      LockSupport.parkNanos(100_000);
    }
  }

  private static long cpuNanos() {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment time = arena.allocate(ValueLayout.JAVA_LONG, 2);
      CLOCK_GETTIME.invokeExact(CLOCK_PROCESS_CPUTIME_ID, time);
      return time.getAtIndex(ValueLayout.JAVA_LONG, 0) * 1_000_000_000L
          + time.getAtIndex(ValueLayout.JAVA_LONG, 1);
    } catch (Throwable error) {
      throw new AssertionError(error);
    }
  }
}
