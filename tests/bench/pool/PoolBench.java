import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** The workloads of main.c on the JDK's pools. See README.md. */
public class PoolBench {
    static final int MAX_TASKS = 1 << 22, ROUNDS = 9, FAN_OUT = 32, MAX_FUTURES = 1000, STRIDE = 16;
    static final long ROUND_NSEC = 50_000_000, WARM_UP_NSEC = 2_000_000_000;

    static final AtomicLongArray COUNTERS = new AtomicLongArray(4096 * STRIDE);
    static final AtomicInteger N_COUNTERS = new AtomicInteger(1);
    static final AtomicLong PRODUCER_CPU = new AtomicLong();
    static final Runnable EMPTY = PoolBench::countTask;

    static ExecutorService pool;
    static String workload;
    static int producers, tasksPerProducer;

    static final class PlainWorker extends Thread {
        final int counter = N_COUNTERS.getAndIncrement() * STRIDE;

        PlainWorker(Runnable loop) {
            super(loop);
        }
    }

    static final class ForkJoinWorker extends ForkJoinWorkerThread {
        final int counter = N_COUNTERS.getAndIncrement() * STRIDE;

        ForkJoinWorker(ForkJoinPool pool) {
            super(pool);
        }
    }

    /** A ForkJoinPool may also run a task in the thread that waits for it. */
    static void countTask() {
        Thread thread = Thread.currentThread();
        int i = thread instanceof PlainWorker w ? w.counter : thread instanceof ForkJoinWorker w ? w.counter : 0;
        if (i == 0) {
            COUNTERS.incrementAndGet(0);
        } else {
            COUNTERS.setOpaque(i, COUNTERS.getPlain(i) + 1);
        }
    }

    static long countCompleted() {
        long n = 0;
        for (int i = 0; i < N_COUNTERS.get(); i++) {
            n += COUNTERS.get(i * STRIDE);
        }
        return n;
    }

    static void computeFor(long nsec) {
        for (long end = System.nanoTime() + nsec; System.nanoTime() < end; ) {}
        countTask();
    }

    static void sleepFor(long nsec) {
        long end = System.nanoTime() + nsec;
        for (long remaining = nsec; remaining > 0; remaining = end - System.nanoTime()) {
            LockSupport.parkNanos(remaining);
        }
    }

    static void executeAll(int n, Runnable task) {
        for (int i = 0; i < n; i++) {
            pool.execute(task);
        }
    }

    static void submitAndWait(int batch) throws Exception {
        Future<?>[] futures = new Future<?>[batch];
        for (int remaining = tasksPerProducer; remaining > 0; remaining -= batch) {
            int n = Math.min(remaining, batch);
            for (int i = 0; i < n; i++) {
                futures[i] = pool.submit(EMPTY);
            }
            for (int i = 0; i < n; i++) {
                futures[i].get();
            }
        }
    }

    static void runProducer() {
        try {
            switch (workload) {
                case "empty", "bounded" -> executeAll(tasksPerProducer, EMPTY);
                case "round-trip" -> submitAndWait(1);
                case "futures" -> submitAndWait(MAX_FUTURES);
                case "1us" -> executeAll(tasksPerProducer, () -> computeFor(1000));
                case "100us" -> executeAll(tasksPerProducer, () -> computeFor(100_000));
                case "blocking" -> executeAll(tasksPerProducer, () -> { sleepFor(1_000_000); countTask(); });
                case "nested" -> executeAll(tasksPerProducer / FAN_OUT, () -> {
                    executeAll(FAN_OUT - 1, EMPTY);
                    countTask();
                });
                case "low-rate" -> {
                    for (int i = 0; i < tasksPerProducer; i++) {
                        pool.execute(EMPTY);
                        sleepFor(1_000_000);
                    }
                }
                default -> exitWithError(1, workload + ": no such workload");
            }
        } catch (Exception e) {
            exitWithError(1, e.toString());
        }
    }

    /** The JDK reports process CPU time in ticks of 10 ms, so this sums the threads' CPU times. */
    static long getTimeNanos() {
        if (!workload.equals("low-rate")) {
            return System.nanoTime();
        }
        var threads = ManagementFactory.getThreadMXBean();
        return PRODUCER_CPU.get() + Arrays.stream(threads.getAllThreadIds()).map(threads::getThreadCpuTime).sum();
    }

    static double timeRound() throws InterruptedException {
        long targetCount = countCompleted() + (long) tasksPerProducer * producers, start = getTimeNanos();
        Thread[] threads = new Thread[producers];
        for (int i = 0; i < producers; i++) {
            threads[i] = new Thread(() -> {
                runProducer();
                PRODUCER_CPU.addAndGet(ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime());
            });
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        while (countCompleted() < targetCount) {
            sleepFor(200_000);
        }
        return (double) (getTimeNanos() - start) / tasksPerProducer / producers;
    }

    static void calibrateRoundSize() throws InterruptedException {
        tasksPerProducer = FAN_OUT;
        for (long end = System.nanoTime() + WARM_UP_NSEC; System.nanoTime() < end; ) {
            long start = System.nanoTime();
            timeRound();
            if (System.nanoTime() - start < ROUND_NSEC && tasksPerProducer * producers < MAX_TASKS) {
                tasksPerProducer *= 2;
            }
        }
    }

    static void waitForCapacity(Runnable task, ThreadPoolExecutor executor) {
        try {
            executor.getQueue().put(task);
        } catch (InterruptedException e) {
            exitWithError(1, e.toString());
        }
    }

    static ExecutorService createPool(String kind, int workers) {
        boolean bounded = workload.equals("bounded");
        if (kind.equals("ThreadPoolExecutor")) {
            return new ThreadPoolExecutor(workers, workers, 60, TimeUnit.SECONDS,
                    bounded ? new ArrayBlockingQueue<>(1024) : new LinkedBlockingQueue<>(),
                    PlainWorker::new, PoolBench::waitForCapacity);
        }
        if (!kind.equals("ForkJoinPool")) {
            exitWithError(1, kind + ": expected ThreadPoolExecutor or ForkJoinPool");
        }
        if (bounded) {
            exitWithError(77, "this pool has no bounded queue");
        }
        return new ForkJoinPool(workers, ForkJoinWorker::new, null, true);
    }

    static void exitWithError(int status, String message) {
        System.err.println(message);
        System.exit(status);
    }

    public static void main(String[] args) throws InterruptedException {
        if (args.length != 4) {
            exitWithError(1, "usage: java PoolBench.java POOL WORKLOAD PRODUCERS WORKERS");
        }
        workload = args[1];
        producers = Integer.parseInt(args[2]);
        pool = createPool(args[0], Integer.parseInt(args[3]));

        calibrateRoundSize();
        double[] results = new double[ROUNDS];
        for (int i = 0; i < ROUNDS; i++) {
            results[i] = timeRound();
        }
        pool.shutdown();

        Arrays.sort(results);
        System.out.printf(Locale.ROOT, "%.1f%n", results[ROUNDS / 2]);
    }
}
