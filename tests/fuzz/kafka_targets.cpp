#include "actors/output/recovered_records.hpp"
#include "connectors/kafka/origin_header.hpp"
#include "connectors/kafka/record_encoder.hpp"
#include "messages/outputs.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

/// A record of an output topic: its header on the first line, and then its value.
void fuzz_earlier_output(std::string_view input) {
  const auto stamp = kafka::OriginHeader::parse(take_part(input));
  if (stamp) require(kafka::OriginHeader::parse(stamp->text()) == stamp, "what is written reads back");
  Plan plan;
  plan.sources.emplace_back().name = "orders";
  plan.sources.back().kafka = "orders";
  plan.triggers.emplace_back().name = "review";
  plan.features.emplace_back();
  kafka::OwnRecordFilter own(plan);
  for (std::size_t number = 0; number <= output::first_feature; ++number) own.matches(number, input, stamp);
}

/// Lines that a state holds for a topic.
void fuzz_saved_records(std::string_view input) {
  for (std::size_t number = 0; number <= output::first_feature; ++number) {
    OutputBatch records;
    if (!accepts([&] { records = recover_for_topic(number, input); })) continue;
    kafka::RecordEncoder encoder;
    for (std::size_t record = 0; record < records.size(); ++record) encoder.encode(records, record);
    require(recover_for_topic(number, saved_for_topic(records).view()).lines() == records.lines(),
            "what is written reads back");
  }
}

}  // namespace

std::vector<Target> kafka_targets() {
  return {{"saved_records", fuzz_saved_records}, {"earlier_output", fuzz_earlier_output}};
}

}  // namespace tidegate::fuzz
