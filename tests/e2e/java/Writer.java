import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import redis.clients.jedis.Jedis;

/** What docs/stores.md's writer needs around it. Arguments: REDIS BROKERS SELLER RISK TIME */
public class Writer {
  public static void main(String[] arguments) throws Exception {
    String sellerId = arguments[2], eventTime = arguments[4];
    double risk = Double.parseDouble(arguments[3]);
    var mapper = new ObjectMapper();
    var text = new StringSerializer();
    try (var jedis = new Jedis(URI.create(arguments[0]));
         var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", arguments[1]), text, text)) {
      // The manual's lines go here.
    }
  }
}
