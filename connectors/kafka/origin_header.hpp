#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/field_reader.hpp"
#include "plan/plan.hpp"

// How a pipeline recognizes its own records in a topic. Nothing here does I/O.
namespace tidegate::kafka {

inline constexpr const char* origin_header_name = "tidegate";
/// A tombstone has no value to hold its event time, and its timestamp must stay the clock's, for retention.
/// So this header has it.
inline constexpr const char* time_header_name = "tidegate.time";

/// The Kafka header on each record that a single node writes. Its text is the transaction's number and then
/// the hashes of `trigger_topics`, as `NUMBER,HASH,HASH`.
struct OriginHeader {
  /// Returns nothing if the text is not such a header.
  static std::optional<OriginHeader> parse(std::string_view text);
  std::string text() const;
  friend bool operator==(const OriginHeader&, const OriginHeader&) = default;

  std::uint64_t transaction = 0;  ///< A state that has not reached this number did not write the record.
  std::vector<std::uint64_t> trigger_topics;
};

/// Hashes of the topics that the triggers are read from, or of all source topics if there is no trigger.
/// Empty if one of those sources is no topic, since the path of a file changes when the pipeline moves.
std::vector<std::uint64_t> trigger_topics(const Plan& plan);

/// Tells a pipeline's records from those of other pipelines and programs that share its output topics.
class OwnRecordFilter {
 public:
  /// The plan must outlive the filter.
  explicit OwnRecordFilter(const Plan& plan) : plan_(plan), trigger_topics_(trigger_topics(plan)) {}

  /// Whether the pipeline could have written this value to the output. In doubt the answer is yes.
  bool matches(std::size_t output, std::string_view value, const std::optional<OriginHeader>& header);

 private:
  const Plan& plan_;
  std::vector<std::uint64_t> trigger_topics_;
  FieldReader fields_;
  FieldId trigger_ = fields_.want("trigger");
  FieldId source_ = fields_.want("source");
  FieldId op_ = fields_.want("op");
  FieldId key_ = fields_.want("key");
  FieldId watermark_ = fields_.want("$watermark");
};

}  // namespace tidegate::kafka
