#include "connectors/kafka/earlier_output.hpp"

#include "connectors/kafka/settings.hpp"
#include "plan/destinations.hpp"

namespace tidegate::kafka {
namespace {

std::optional<OriginHeader> origin_header_of(const rd_kafka_message_t& record) {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  if (rd_kafka_message_headers(&record, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
      rd_kafka_header_get_last(headers, origin_header_name, &value, &size) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  }
  return OriginHeader::parse({static_cast<const char*>(value), size});
}

}  // namespace

std::vector<std::string> topics_of_outputs(const Plan& plan) {
  std::vector<std::string> topics;
  for (const Destination& to : destinations_of(plan)) topics.emplace_back(topic_of(to.path));
  return topics;
}

void visit_earlier_output(
    TailReader& tail_reader, const Plan& plan, std::size_t output,
    const std::function<void(const std::optional<OriginHeader>&, bool is_open)>& visit) {
  const std::string topic = topics_of_outputs(plan)[output];
  const std::int32_t partitions = topic.empty() ? 0 : tail_reader.count_partitions(topic);
  if (partitions == 0) return;
  OwnRecordFilter own(plan);
  for (const std::int64_t span : {64, 1024, 16384}) {
    bool has_found = false;
    const bool has_older =
        tail_reader.read(topic, partitions, span, [&](const rd_kafka_message_t& record, bool is_open) {
          const std::optional<OriginHeader> header = origin_header_of(record);
          if (!own.matches(output, value_of(record), header)) return;
          has_found = true;
          visit(header, is_open);
        });
    if (has_found || !has_older) return;
  }
}

std::string find_earlier_output(const Plan& plan) {
  TailReader tail_reader(plan.kafka);
  const std::vector<std::string> topics = topics_of_outputs(plan);
  std::string found;
  for (std::size_t output = 0; output < topics.size() && found.empty(); ++output)
    visit_earlier_output(tail_reader, plan, output, [&](const auto&, bool) { found = topics[output]; });
  return found;
}

}  // namespace tidegate::kafka
