import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.AutoOffsetReset;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.TimestampExtractor;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * pipelines/asof.toml in Kafka Streams: {@code StreamsJoin SERVERS PAYMENTS CARDS DECISIONS}. The topics are
 * partitioned by card, so it needs no repartition. Its stores are in memory, and cached.
 */
public final class StreamsJoin implements Processor<byte[], Event, String, byte[]> {
  private static final long OUT_OF_ORDER_MICROS = 5_000_000;
  private static final int PARTITIONS = 2;
  /** A card's versions are one value: for each its time, the length of its JSON, and that. */
  private static final int VERSION_HEAD = Long.BYTES + Integer.BYTES;

  private final Map<TopicPartition, Long> ends;
  private final CountDownLatch unfinished;
  private final PriorityQueue<Event> waiting = new PriorityQueue<>(Comparator.comparingLong(event -> event.micros));
  private final Decision decision = new Decision();
  private ProcessorContext<String, byte[]> context;
  private KeyValueStore<String, byte[]> cards;
  private KeyValueStore<Long, byte[]> held;
  private long paymentsWatermark = Long.MIN_VALUE;
  private long cardsWatermark = Long.MIN_VALUE;
  private long endOfPayments = -1;
  private long endOfCards = -1;

  private StreamsJoin(Map<TopicPartition, Long> ends, CountDownLatch unfinished) {
    this.ends = ends;
    this.unfinished = unfinished;
  }

  @Override
  public void init(ProcessorContext<String, byte[]> given) {
    context = given;
    cards = given.getStateStore("cards");
    held = given.getStateStore("held");
  }

  @Override
  public void process(Record<byte[], Event> record) {
    Event event = record.value();
    RecordMetadata place = context.recordMetadata().orElseThrow();
    event.partition = place.partition();
    event.position = place.offset();
    if (event.id.length > 0) {
      if (endOfPayments < 0) endOfPayments = endOf(place);
      paymentsWatermark = Math.max(paymentsWatermark, watermarkAfter(event, endOfPayments));
      waiting.add(event);
      held.put(event.position, event.json);
    } else {
      if (endOfCards < 0) endOfCards = endOf(place);
      cardsWatermark = Math.max(cardsWatermark, watermarkAfter(event, endOfCards));
      addVersion(event);
    }
    while (!waiting.isEmpty() && waiting.peek().micros < cardsWatermark) decide(waiting.poll());
    if (Math.min(paymentsWatermark, cardsWatermark) == Long.MAX_VALUE) unfinished.countDown();
  }

  private long endOf(RecordMetadata place) {
    return ends.get(new TopicPartition(place.topic(), place.partition()));
  }

  private static long watermarkAfter(Event event, long end) {
    return event.position + 1 == end ? Long.MAX_VALUE : event.micros - OUT_OF_ORDER_MICROS;
  }

  /** Where the newest version up to this time begins, or -1. */
  private static int newestAt(long micros, ByteBuffer versions) {
    int newest = -1;
    for (int at = 0; at < versions.limit(); at += VERSION_HEAD + versions.getInt(at + Long.BYTES)) {
      long time = versions.getLong(at);
      if (time <= micros && (newest < 0 || time > versions.getLong(newest))) newest = at;
    }
    return newest;
  }

  private ByteBuffer versionsOf(Event event) {
    byte[] bytes = cards.get(event.card);
    return ByteBuffer.wrap(bytes == null ? new byte[0] : bytes);
  }

  private void addVersion(Event update) {
    ByteBuffer known = versionsOf(update);
    int needed = newestAt(waiting.isEmpty() ? paymentsWatermark : Math.min(paymentsWatermark, waiting.peek().micros), known);
    ByteBuffer kept = ByteBuffer.allocate(known.limit() + VERSION_HEAD + update.json.length);
    for (int at = 0, size; at < known.limit(); at += size) {
      size = VERSION_HEAD + known.getInt(at + Long.BYTES);
      if (needed < 0 || known.getLong(at) >= known.getLong(needed)) kept.put(known.array(), at, size);
    }
    kept.putLong(update.micros).putInt(update.json.length).put(update.json);
    cards.put(update.card, Arrays.copyOf(kept.array(), kept.position()));
  }

  private void decide(Event payment) {
    ByteBuffer versions = versionsOf(payment);
    int at = newestAt(payment.micros, versions);
    decision.begin(payment);
    if (at < 0) {
      decision.text("\"card\":{\"status\":\"missing\",\"wait\":\"complete\",\"as_of\":null,\"values\":null");
    } else {
      int begin = at + VERSION_HEAD;
      byte[] values = Arrays.copyOfRange(versions.array(), begin, begin + versions.getInt(at + Long.BYTES));
      decision.found("\"card\"", versions.getLong(at)).bytes(values);
    }
    held.put(payment.position, null);
    context.forward(new Record<>(payment.card, decision.text("}}}").toBytes(), context.currentSystemTimeMs()));
  }

  private static Deserializer<Event> events(boolean ofPayments) {
    AvroEvents avro = new AvroEvents();
    return (topic, value) -> {
      try {
        return AvroEvents.IN_USE ? avro.parse(value, ofPayments, 0, 0) : EventParser.parse(value, 0, value.length, 0, 0);
      } catch (IOException fault) {
        throw new UncheckedIOException(fault);
      }
    };
  }

  private static Map<TopicPartition, Long> endsOf(String servers, String payments, String cards) {
    ByteArrayDeserializer bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", servers), bytes, bytes)) {
      return consumer.endOffsets(
          List.of(payments, cards).stream()
              .flatMap(topic -> consumer.partitionsFor(topic).stream())
              .map(partition -> new TopicPartition(partition.topic(), partition.partition()))
              .toList());
    }
  }

  private static <Key> StoreBuilder<KeyValueStore<Key, byte[]>> store(String name, Serde<Key> keys) {
    return Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), keys, Serdes.ByteArray()).withCachingEnabled();
  }

  public static void main(String[] arguments) throws InterruptedException {
    Map<TopicPartition, Long> ends = endsOf(arguments[0], arguments[1], arguments[2]);
    CountDownLatch unfinished = new CountDownLatch(PARTITIONS);
    TimestampExtractor times = (record, ignored) -> ((Event) record.value()).micros / 1000;
    Topology topology =
        new Topology()
            .addSource((AutoOffsetReset) null, "payments", times, new ByteArrayDeserializer(), events(true), arguments[1])
            .addSource((AutoOffsetReset) null, "cards", times, new ByteArrayDeserializer(), events(false), arguments[2])
            .addProcessor("join", () -> new StreamsJoin(ends, unfinished), "payments", "cards")
            .addStateStore(store("cards", Serdes.String()), "join")
            .addStateStore(store("held", Serdes.Long()), "join")
            .addSink("decisions", arguments[3], new StringSerializer(), new ByteArraySerializer(), "join");
    Properties settings = new Properties();
    settings.putAll(
        Map.of(
            "bootstrap.servers", arguments[0],
            "application.id", arguments[3],
            "processing.guarantee", "exactly_once_v2",
            "commit.interval.ms", "1000",
            "statestore.cache.max.bytes", "536870912",
            "producer.batch.size", "524288",
            "producer.linger.ms", "100",
            "producer.transaction.timeout.ms", "600000",
            "consumer.max.poll.records", "10000",
            "enable.metrics.push", "false"));
    try (KafkaStreams streams = new KafkaStreams(topology, settings)) {
      streams.start();
      unfinished.await();
    }
    Stopwatch.print();
  }
}
