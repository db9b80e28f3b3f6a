#include "connectors/kafka/markers.hpp"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "base/bytes.hpp"
#include "base/field_reader.hpp"
#include "base/keys.hpp"
#include "connectors/kafka/make_topic.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/topic_tails.hpp"

namespace tidegate::kafka {
namespace {

/// Reads ever further back from the end, until `has_found`.
void search_markers(TopicTails& tails, const std::string& topic, const TopicTails::Visit& visit,
                    const std::function<bool()>& has_found) {
  constexpr std::int64_t growth = 64;
  for (std::int64_t span = growth; tails.read(topic, 1, span, visit) && !has_found();) span *= growth;
}

}  // namespace

std::optional<Marker> Marker::parse(std::string_view text) {
  FieldReader fields;
  const auto ids = fields.want_all({"transaction", "run", "bytes_left"});
  const auto take = [&](FieldId id, std::uint64_t& value) {
    const std::string_view digits = scalar_text(fields[id]);
    return std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{};
  };
  const Bytes padded(text);
  Marker marker;
  if (padded.empty() || fields.read(padded.view()) != nullptr || !take(ids[0], marker.number) ||
      !take(ids[1], marker.run) || (!fields[ids[2]].empty() && !take(ids[2], marker.left))) {
    return std::nullopt;
  }
  return marker;
}

std::string Marker::json() const {
  return fmt::format(R"({{"transaction":{},"run":"{}"{}}})", number, run,
                     left > 0 ? fmt::format(R"(,"bytes_left":{})", left) : "");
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

Marker read_marker(TopicTails& tails, const std::string& topic, const std::string& key) {
  std::optional<Marker> last;
  const auto take = [&](const rd_kafka_message_t& record, bool is_open) {
    if (is_open || key_of(record) != key) return;
    last = Marker::parse(value_of(record));
    if (last || record.len == 0) return;
    throw Failure(
        fmt::format("offset {} of the topic `{}` was not written by tidegate", record.offset, topic));
  };
  search_markers(tails, topic, take, [&] { return last.has_value(); });
  return last.value_or(Marker{});
}

std::optional<KeyedMarker> read_newest_marker(TopicTails& tails, const std::string& topic) {
  std::optional<KeyedMarker> last;
  const auto take = [&](const rd_kafka_message_t& record, bool /*is_open*/) {
    if (const auto marker = Marker::parse(value_of(record))) last = {std::string(key_of(record)), *marker};
  };
  if (tails.count_partitions(topic) > 0) search_markers(tails, topic, take, [&] { return last.has_value(); });
  return last;
}

}  // namespace tidegate::kafka
