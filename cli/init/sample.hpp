#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "cli/init/sample_inputs.hpp"
#include "messages/chunk.hpp"
#include "plan/column_type.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// The first records of a file that no pipeline describes yet, by field.
struct Sample {
  struct Field {
    std::string name;
    std::vector<std::string> values;  ///< As JSON, in order, without the nulls.
    std::set<std::string> keys;       ///< The distinct values, as key texts.
    std::vector<std::size_t>
        partition_starts;  ///< Where in `values` each further partition of a topic begins.

    bool is_whole_numbers() const;
    bool has_fractions() const;
  };

  /// Throws a Failure if the file cannot be read or has no record.
  static Sample read(const SampleInput& input);
  /// Returns null if no record has the field.
  const Field* find(std::string_view name) const;
  /// Takes in one more record, which is a valid JSON object.
  void add(std::string_view json);
  void note_format(const Chunk& chunk);
  /// Whether the records look like Debezium's messages, so that the input should be read again as those.
  bool has_debezium_envelopes() const;

  std::string path;
  bool is_debezium = false;
  std::string rolled;  ///< As `SampleInput`'s.
  TextRules text;
  std::size_t records = 0;
  bool is_cut_short = false;
  bool has_watermarks = false;
  bool has_schema = false;
  ColumnType seen = ColumnType::of(ColumnType::Kind::record);  ///< The least type that holds the records.
  std::string topic;                                           ///< Empty for a file.
  bool has_tombstones = false;
  std::vector<std::string> key_fields;  ///< The fields that are in the Kafka key.
  std::vector<Field> fields;            ///< In the order first seen.
};

}  // namespace tidegate
