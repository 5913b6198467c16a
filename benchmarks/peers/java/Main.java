import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** CompletableFuture, the JDK's pools, Netty's timer and RxJava, behind main.cc's command line. */
public final class Main {
  private static final Map<String, Supplier<Map<String, Double>>> WORKLOADS = new TreeMap<>();

  private static void registerPool(String variant, IntFunction<Executor> pool) {
    WORKLOADS.put("pool/1_worker" + variant, () -> Tasks.flood(pool.apply(1)));
    WORKLOADS.put("pool/2_workers" + variant, () -> Tasks.flood(pool.apply(2)));
    WORKLOADS.put("pool/hop_between_two" + variant, () -> Tasks.hops(pool.apply(1), pool.apply(1)));
  }

  private static void registerWorkloads() {
    var request = new InFlight.Request(null);
    WORKLOADS.put("memory/1M_in_flight", () -> InFlight.memory(request));
    WORKLOADS.put("main_job/1_in_flight", () -> InFlight.time(request, 1, 1_500_000, 1));
    WORKLOADS.put("main_job/10k_in_flight", () -> InFlight.time(request, 10_000, 1_500_000, 1));
    WORKLOADS.put("main_job/1M_in_flight", () -> InFlight.time(request, 1_000_000, 1_000_000, 1));
    WORKLOADS.put("main_job/2_threads", () -> InFlight.time(request, 10_000, 1_500_000, 2));
    WORKLOADS.put(
        "main_job/stage_on_a_pool",
        () -> InFlight.time(new InFlight.Request(new ForkJoinPool(1)), 10_000, 1_000_000, 1));
    WORKLOADS.put(
        "main_job/string_value",
        () -> InFlight.time(new InFlight.TextRequest(), 10_000, 1_500_000, 1));
    WORKLOADS.put("expiry/200k_a_second", () -> Expiry.time(200_000, 400));
    WORKLOADS.put("expiry/200_a_second", () -> Expiry.time(200, 50));
    WORKLOADS.put(
        "schedule_and_cancel/10k_pending:netty",
        () -> InFlight.time(new InFlight.NettyTimer(), 10_000, 2_000_000, 1));
    WORKLOADS.put(
        "schedule_and_cancel/1M_pending:netty",
        () -> InFlight.time(new InFlight.NettyTimer(), 1_000_000, 2_000_000, 1));
    WORKLOADS.put("chain/1_stage", Chains::oneStage);
    WORKLOADS.put("chain/10_stages", Chains::tenStages);
    WORKLOADS.put("chain/error_past_5_stages", Chains::errorPastFiveStages);
    WORKLOADS.put("fan_in/all_of_1000", Chains::allOfThousand);
    WORKLOADS.put("stream/generator:RxJava", Streams::generator);
    WORKLOADS.put("stream/map_filter_sum:RxJava", Streams::mapFilterSum);
    WORKLOADS.put("stream/map_16_at_once:RxJava", Streams::mapConcurrently);
    registerPool(":fork_join", ForkJoinPool::new);
    registerPool(":fixed", Executors::newFixedThreadPool);
  }

  public static void main(String[] arguments) {
    registerWorkloads();
    if (arguments.length == 0) {
      WORKLOADS.keySet().forEach(System.out::println);
      return;
    }
    if (!WORKLOADS.containsKey(arguments[0])) {
      System.err.println("No workload is called " + arguments[0] + ".");
      System.exit(1);
    }
    System.out.println(
        WORKLOADS.get(arguments[0]).get().entrySet().stream()
            .map(figure -> "\"" + figure.getKey() + "\": " + figure.getValue())
            .collect(Collectors.joining(", ", "{", "}")));
    System.exit(0); // The pools' threads are still running.
  }
}
