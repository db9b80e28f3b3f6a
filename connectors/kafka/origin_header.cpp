#include "connectors/kafka/origin_header.hpp"

#include <algorithm>
#include <charconv>

#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "formats/flat/row_writer.hpp"
#include "formats/schemas/message_schema.hpp"
#include "messages/outputs.hpp"

namespace tidegate::kafka {

std::optional<OriginHeader> OriginHeader::parse(std::string_view text) {
  std::vector<std::uint64_t> numbers;
  for (const char *next = text.data(), *end = next + text.size();; ++next) {
    const auto [stop, fault] = std::from_chars(next, end, numbers.emplace_back());
    if (fault != std::errc{} || (stop != end && *stop != ',')) return std::nullopt;
    if (stop == end) return OriginHeader{numbers.front(), {numbers.begin() + 1, numbers.end()}};
    next = stop;
  }
}

std::string OriginHeader::text() const {
  std::string text = std::to_string(transaction);
  for (const std::uint64_t hash : trigger_topics) text.append(",").append(std::to_string(hash));
  return text;
}

std::vector<std::uint64_t> trigger_topics(const Plan& plan) {
  std::vector<std::uint64_t> hashes;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    const auto reads_it = [&](const TriggerPlan& trigger) { return trigger.source == source; };
    if (!plan.triggers.empty() && std::ranges::none_of(plan.triggers, reads_it)) continue;
    if (plan.sources[source].from) continue;
    if (plan.sources[source].kafka.empty()) return {};
    // 32 bits are enough, and keep short a header that every record carries.
    hashes.push_back(hash_text(plan.sources[source].kafka) >> 32U);
  }
  return hashes;
}

bool OwnRecordFilter::matches(std::size_t output, std::string_view value,
                              const std::optional<OriginHeader>& header) {
  if (header && !header->trigger_topics.empty() && !trigger_topics_.empty() &&
      std::ranges::find_first_of(header->trigger_topics, trigger_topics_) == header->trigger_topics.end()) {
    return false;
  }
  if (output <= output::diverted && has_confluent_header(value)) {
    // A flat row starts with the name of its trigger.
    return std::ranges::any_of(plan_.triggers, [&](const TriggerPlan& trigger) {
      Bytes name;
      RowWriter::write_text(trigger.name, name);
      return value.substr(confluent_header_bytes).starts_with(name.view());
    });
  }
  const Bytes padded(value);
  if (padded.empty() || fields_.read(padded.view()) != nullptr) return false;
  const auto names_one_of = [&](FieldId field, const auto& named) {
    const std::string name = fields_[field].starts_with('"') ? unquote(fields_[field]) : "";
    return std::ranges::any_of(named, [&](const auto& one) { return one.name == name; });
  };
  if (output >= output::first_feature) {
    const std::optional<PublishPlan>& publish = plan_.features[output - output::first_feature].publish;
    const bool has_key = publish && publish->format != PublishFormat::changes;
    return !fields_[watermark_].empty() || (!fields_[op_].empty() && (has_key || !fields_[key_].empty()));
  }
  if (output == output::alerts && fields_[source_] == R"("")") return true;
  if (output == output::late || output == output::rejects || output == output::alerts)
    return names_one_of(source_, plan_.sources);
  return names_one_of(trigger_, plan_.triggers);
}

}  // namespace tidegate::kafka
