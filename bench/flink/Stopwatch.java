import java.time.Duration;

/** Runs from the first record, so that the start of the JVM and of the cluster is left out. */
final class Stopwatch {
  private static volatile boolean started;
  private static long startNanos;
  private static Duration startCpu;

  private Stopwatch() {}

  static void start() {
    if (started) return;
    synchronized (Stopwatch.class) {
      if (started) return;
      startNanos = System.nanoTime();
      startCpu = cpu();
      started = true;
    }
  }

  static synchronized void print() {
    double wall = (System.nanoTime() - startNanos) / 1e9;
    System.out.println("stopwatch " + wall + " " + cpu().minus(startCpu).toNanos() / 1e9);
  }

  private static Duration cpu() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }
}
