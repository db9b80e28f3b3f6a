import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Kafka sources and sinks, exactly once, with large batches and no client metrics. */
final class Topics {
  private Topics() {}

  private static final class Records implements KafkaRecordDeserializationSchema<Event> {
    private static final long serialVersionUID = 1;
    private final boolean ofPayments;
    private transient AvroEvents avro;

    Records(boolean ofPayments) {
      this.ofPayments = ofPayments;
    }

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Event> out) throws IOException {
      if (avro == null) avro = new AvroEvents();
      byte[] value = record.value();
      out.collect(
          AvroEvents.IN_USE
              ? avro.parse(value, ofPayments, record.partition(), record.offset())
              : EventParser.parse(value, 0, value.length, record.partition(), record.offset()));
    }

    @Override
    public TypeInformation<Event> getProducedType() {
      return Event.TYPE;
    }
  }

  private static final class Keys implements SerializationSchema<Decision> {
    private static final long serialVersionUID = 1;

    @Override
    public byte[] serialize(Decision decision) {
      return decision.key.getBytes(StandardCharsets.UTF_8);
    }
  }

  private static final class Values implements SerializationSchema<Decision> {
    private static final long serialVersionUID = 1;

    @Override
    public byte[] serialize(Decision decision) {
      return decision.toBytes();
    }
  }

  static KafkaSource<Event> source(String servers, String topic, boolean ofPayments) {
    return KafkaSource.<Event>builder()
        .setBootstrapServers(servers)
        .setTopics(topic)
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setBounded(OffsetsInitializer.latest())
        .setDeserializer(new Records(ofPayments))
        .setProperty("isolation.level", "read_committed")
        .setProperty("max.poll.records", "10000")
        .setProperty("receive.buffer.bytes", "-1")
        .setProperty("register.consumer.metrics", "false")
        .build();
  }

  static KafkaSink<Decision> sink(String servers, String topic) {
    return KafkaSink.<Decision>builder()
        .setBootstrapServers(servers)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(topic)
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        .setRecordSerializer(
            KafkaRecordSerializationSchema.<Decision>builder()
                .setTopic(topic)
                .setKeySerializationSchema(new Keys())
                .setValueSerializationSchema(new Values())
                .build())
        .setProperty("transaction.timeout.ms", "600000")
        .setProperty("batch.size", "524288")
        .setProperty("linger.ms", "100")
        .setProperty("send.buffer.bytes", "-1")
        .setProperty("register.producer.metrics", "false")
        .build();
  }
}
