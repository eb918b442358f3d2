import java.util.Arrays;
import java.util.SplittableRandom;

/**
 * One thread serves requests that arrive at a fixed rate and rewrite a large store. Latency counts
 * from the arrival time, so a pause, a barrier or an allocation stall delays every queued request.
 */
public class RequestLatency {
    /** Each slot keeps about 310 bytes live. */
    static final int SLOTS = Integer.getInteger("slots", 400_000);
    static final long INTERVAL_NANOS = 20_000;
    static final int WARM_UP = 100_000;
    static final int REQUESTS = Integer.getInteger("requests", 400_000);

    record Item(Item next, byte[] payload) {}

    static volatile Object scratch;

    static Item chain(int length) {
        return length == 0 ? null : new Item(chain(length - 1), new byte[16 + length * 8]);
    }

    static long serve(Item[] store, SplittableRandom random) {
        long bytes = 0;
        for (int i = 0; i < 4; i++) {
            for (Item item = store[random.nextInt(SLOTS)]; item != null; item = item.next()) {
                bytes += item.payload().length;
            }
            store[random.nextInt(SLOTS)] = chain(2 + random.nextInt(6));
            scratch = chain(12);
        }
        return bytes;
    }

    public static void main(String[] args) {
        SplittableRandom random = new SplittableRandom(1);
        Item[] store = new Item[SLOTS];
        for (int i = 0; i < SLOTS; i++) store[i] = chain(2 + random.nextInt(6));
        long[] latencies = new long[WARM_UP + REQUESTS];
        long total = 0;
        long arrival = System.nanoTime();
        for (int i = 0; i < latencies.length; i++) {
            arrival = i == WARM_UP ? System.nanoTime() : arrival + INTERVAL_NANOS;
            while (System.nanoTime() < arrival) Thread.onSpinWait();
            total += serve(store, random);
            latencies[i] = System.nanoTime() - arrival;
        }
        long[] sorted = Arrays.copyOfRange(latencies, WARM_UP, latencies.length);
        Arrays.sort(sorted);
        System.out.println("checksum " + total);
        Harness.metric("p50_ms", sorted[REQUESTS / 2] / 1e6);
        Harness.metric("p99_ms", sorted[REQUESTS / 100 * 99] / 1e6);
        Harness.metric("p999_ms", sorted[REQUESTS / 1000 * 999] / 1e6);
        Harness.metric("max_ms", sorted[REQUESTS - 1] / 1e6);
    }
}
