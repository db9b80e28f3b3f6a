#include "connectors/kafka/checkpoint_markers.hpp"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "base/json.hpp"
#include "base/keys.hpp"
#include "connectors/kafka/make_topic.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/tail_reader.hpp"

namespace tidegate::kafka {
namespace {

/// Reads an ever longer tail of the topic, until `has_found` or until all of it has been read.
void search_markers(TailReader& tail_reader, const std::string& topic, const TailReader::Visit& visit,
                    const std::function<bool()>& has_found) {
  constexpr std::int64_t growth = 64;
  for (std::int64_t span = growth; tail_reader.read(topic, 1, span, visit) && !has_found();) span *= growth;
}

}  // namespace

std::optional<CheckpointMarker> CheckpointMarker::parse(std::string_view text) {
  const Json object = Json::parse(text).value_or(Json());
  const auto take = [&](std::string_view name, std::uint64_t& value) {
    const Json& member = object[name];
    const std::string digits = member.is_string() ? member.string() : member.dump();
    return std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{};
  };
  CheckpointMarker marker;
  if (!take("transaction", marker.number) || !take("run", marker.run_id)) return std::nullopt;
  if (!object["bytes_left"].is_null() && !take("bytes_left", marker.bytes_left)) return std::nullopt;
  return marker;
}

std::string CheckpointMarker::json() const {
  Json object = Json::object({{"transaction", number}, {"run", std::to_string(run_id)}});
  if (bytes_left > 0) object.add("bytes_left", bytes_left);
  return object.dump();
}

std::string marker_topic(const std::string& transactional_id) {
  const std::string name = transactional_id + "-checkpoints";
  return is_topic_name(name) ? name
                             : fmt::format("tidegate-{:016x}-checkpoints", hash_text(transactional_id));
}

void make_marker_topic(const KafkaPlan& plan, const std::string& topic) {
  KafkaClient client(plan, consumer_config());
  make_topic(client, topic, 1, {{"cleanup.policy", "compact"}});
}

CheckpointMarker read_marker(TailReader& tail_reader, const std::string& topic, const std::string& key) {
  std::optional<CheckpointMarker> last;
  const auto take = [&](const rd_kafka_message_t& record, bool is_open) {
    if (is_open || key_of(record) != key) return;
    last = CheckpointMarker::parse(value_of(record));
    if (last || record.len == 0) return;
    throw Failure(
        fmt::format("offset {} of the topic `{}` was not written by tidegate", record.offset, topic));
  };
  search_markers(tail_reader, topic, take, [&] { return last.has_value(); });
  return last.value_or(CheckpointMarker{});
}

std::optional<KeyedMarker> read_newest_marker(TailReader& tail_reader, const std::string& topic) {
  std::optional<KeyedMarker> last;
  const auto take = [&](const rd_kafka_message_t& record, bool /*is_open*/) {
    if (const auto marker = CheckpointMarker::parse(value_of(record)))
      last = {std::string(key_of(record)), *marker};
  };
  if (tail_reader.count_partitions(topic) > 0)
    search_markers(tail_reader, topic, take, [&] { return last.has_value(); });
  return last;
}

}  // namespace tidegate::kafka
