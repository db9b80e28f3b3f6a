#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/field_reader.hpp"
#include "base/time_text.hpp"
#include "plan/plan.hpp"

// Debezium sends a date as a count, and a JSON column as text. Outputs keep that, so what the schema says
// that such a value means travels beside the row: as the first member of the change's envelope, `$meant`.
namespace tidegate::debezium {

/// What goes before a field's path to name its meaning in the envelope.
inline constexpr std::string_view meaning_path = "$meant.";

inline constexpr std::string_view meanings_start = R"({"$meant":)";

/// For a source that is landed, the first of the meanings has the types of all columns, as
/// `ColumnType::tree_json` gives them.
inline constexpr std::string_view types_member = "$types";

/// The object of an envelope's meanings. Empty if it has none.
std::string_view meanings_in(std::string_view envelope);

/// The envelope as it was sent.
std::string without_meanings(std::string_view envelope);
/// An envelope with nothing else. Empty if this one has no meanings.
std::string only_meanings(std::string_view envelope);

/// Finds the meanings of the columns that a pipeline names. One thread uses it.
class MeaningWriter {
 public:
  /// The source must outlive it.
  explicit MeaningWriter(const SourcePlan& source)
      : source_(source), times_({.zone = source.time_rules.zone}) {}

  /// The schema of the rows that follow; empty if they have none.
  void use_schema(std::string_view schema);

  /// The envelope with the meanings of `row`, until the next call. Empty if there are none. Both must be
  /// valid JSON objects.
  std::string_view envelope_of(std::string_view row, std::string_view envelope);

 private:
  enum class Kind : std::uint8_t { date, local_time, time_of_day, zoned_time, json };
  struct Type {
    Kind kind;
    std::int64_t per_second = 1;  ///< The unit of a count.
  };

  /// Empty if the value is not as the type has it.
  std::string text_of(std::string_view column, Type type, std::string_view json) const;
  std::string instant_of(std::string_view column, const std::string& text) const;
  void append_json_column(std::string_view column, std::string_view json);
  void append_member(std::string_view name, std::string_view json);

  const SourcePlan& source_;
  TimeReader times_;
  std::string schema_;
  std::string column_types_;  ///< Empty unless the source is landed.
  std::map<std::string, Type, std::less<>> types_;
  FieldReader validator_{FieldReader::Origin::outside};
  Bytes out_;
};

}  // namespace tidegate::debezium
