#include "runtime/kafka/markers.hpp"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "messages/bytes.hpp"
#include "messages/field_reader.hpp"
#include "messages/keys.hpp"
#include "runtime/kafka/make_topic.hpp"
#include "runtime/kafka/settings.hpp"

namespace tidegate::kafka {
namespace {

constexpr int wait_ms = 3000;

Marker parse_marker(const std::string& topic, const rd_kafka_message_t& message) {
  if (const auto marker = Marker::parse(value_of(message))) return *marker;
  throw Failure(
      fmt::format("offset {} of the topic `{}` was not written by tidegate", message.offset, topic));
}

/// The last marker with this key from the offset `from` to the end.
std::optional<Marker> scan(Client& client, const std::string& topic, const std::string& key,
                           std::int64_t from, std::int64_t end) {
  if (rd_kafka_consume_start(client.topic(topic), 0, from) != 0) {
    throw Setback(
        fmt::format("cannot read the topic `{}`: {}", topic, rd_kafka_err2str(rd_kafka_last_error())));
  }
  const auto stop = [](rd_kafka_topic_t* started) { rd_kafka_consume_stop(started, 0); };
  const std::unique_ptr<rd_kafka_topic_t, decltype(stop)> consuming(client.topic(topic));
  std::optional<Marker> last;
  client.insist(fmt::format("read the topic `{}`", topic), [&] {
    while (const Message message{rd_kafka_consume(consuming.get(), 0, wait_ms)}) {
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF && message->offset >= end)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) return message->err;
      if (key_of(*message) == key) last = parse_marker(topic, *message);
    }
    return RD_KAFKA_RESP_ERR__TIMED_OUT;
  });
  return last;
}

}  // namespace

std::optional<Marker> Marker::parse(std::string_view text) {
  FieldReader fields;
  const auto ids = fields.want_all({"transaction", "run"});
  const auto take = [&](FieldId id, std::uint64_t& value) {
    const std::string_view digits = scalar_text(fields[id]);
    return std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{};
  };
  const Bytes padded(text);
  Marker marker;
  if (padded.empty() || fields.read(padded.view()) != nullptr || !take(ids[0], marker.number) ||
      !take(ids[1], marker.run)) {
    return std::nullopt;
  }
  return marker;
}

std::string Marker::json() const {
  return fmt::format(R"({{"transaction":{},"run":"{}"}})", number, run);
}

std::string marker_topic(const std::string& transactional_id) {
  const std::string name = transactional_id + "-checkpoints";
  return is_topic_name(name) ? name
                             : fmt::format("tidegate-{:016x}-checkpoints", hash_text(transactional_id));
}

void make_marker_topic(const KafkaPlan& plan, const std::string& topic) {
  Client client(plan, reader_role());
  make_topic(client, topic, 1, {{"cleanup.policy", "compact"}});
}

Marker read_marker(const KafkaPlan& plan, const std::string& topic, const std::string& key) {
  Client::Role role = reader_role();
  role.fixed["fetch.wait.max.ms"] = "10";
  Client client(plan, role);
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> ends;
  client.await_topic(topic);
  const std::string what = fmt::format("list the offsets of the topic `{}`", topic);
  client.insist(what, [&] { return client.list_offsets(topic, 1, RD_KAFKA_OFFSET_BEGINNING, starts); });
  client.insist(what, [&] { return client.list_offsets(topic, 1, RD_KAFKA_OFFSET_END, ends); });
  constexpr std::int64_t growth = 64;
  for (std::int64_t span = growth, from = ends[0]; from > starts[0]; span *= growth) {
    from = std::max(starts[0], ends[0] - span);
    if (const auto marker = scan(client, topic, key, from, ends[0])) return *marker;
  }
  return {};
}

}  // namespace tidegate::kafka
