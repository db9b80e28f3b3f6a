#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "formats/record_decoder.hpp"
#include "messages/chunk.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Finds the fields that the pipeline names and a source's records lack. It reads the first records, and
/// later only those that mention a name that is still missing.
class MissingFieldDetector {
 public:
  /// `source` must outlive it.
  explicit MissingFieldDetector(const SourcePlan& source);

  /// Returns warnings, each once.
  std::vector<std::string> look(const Chunk& chunk);
  bool misses_fields() const { return records_ > 0 && !missing_.empty(); }
  bool has_seen_many() const { return records_ >= first_records; }
  /// For an input that does not end: whether it has read the first records, or was first asked a while ago.
  bool has_seen_enough(ArrivalTime now) {
    first_asked_ = std::min(first_asked_, now);
    return has_seen_many() || now >= first_asked_ + std::chrono::seconds{5};
  }
  /// The warnings about the fields that no record has had so far, each once.
  std::vector<std::string> report_missing();

 private:
  static constexpr std::uint64_t first_records = 1000;

  void look_at(std::string_view json);
  std::string describe_missing(const std::string& name) const;

  const SourcePlan& source_;
  Projection projection_;
  FieldId watermark_ = projection_.want("$watermark");
  RecordDecoder decoder_{source_, projection_};
  std::shared_ptr<const ChunkFormat> last_format_;
  std::vector<std::string> missing_;
  std::set<std::string> real_names_;
  std::uint64_t records_ = 0;
  ArrivalTime first_asked_ = ArrivalTime::max();
};

}  // namespace tidegate
