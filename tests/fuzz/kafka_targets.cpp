#include "connectors/kafka/origin_header.hpp"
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
  kafka::OwnRecordFilter own(plan);
  for (std::size_t number = 0; number <= output::first_feature; ++number) own.matches(number, input, stamp);
}

}  // namespace

std::vector<Target> kafka_targets() {
  return {{"earlier_output", fuzz_earlier_output}};
}

}  // namespace tidegate::fuzz
