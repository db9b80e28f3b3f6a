#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/field_reader.hpp"
#include "base/time_text.hpp"
#include "messages/output_batch.hpp"
#include "plan/expression/expression.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/finalize/writer_file.hpp"

namespace tidegate {

/// The name under which a table's statistics know a slice of one of the sources behind its output.
std::string slice_behind(const Plan& plan, std::size_t output, std::size_t source, std::string_view slice);

/// Finds the partition column and the slice of an output's records, and of the lines that its files hold. One
/// thread uses it at a time.
class LineTimes {
 public:
  struct Place {
    EventTime time;      ///< Minus infinity for a line that has none: a watermark record.
    EventTime own_time;  ///< The line's own time, whatever `column` says; for a tumbling window, its start.
    std::string slice;
    // These are of a decision's trigger. Its source is absent if the pipeline no longer has the trigger.
    std::optional<std::size_t> source;
    std::size_t partition = 0;
    Position position;
  };

  /// The references must outlive it.
  LineTimes(const Plan& plan, const FinalizePlan& table, std::size_t output);

  Place place_of(const OutputBatch& records, std::size_t record);
  /// For a line of an earlier run. `Bytes::padding` bytes past it must be readable, as for `identity`.
  Place read(std::string_view line);
  /// Equal for the lines that two runs write for one trigger, or for one change of a feature.
  std::uint64_t identity(std::string_view line);
  /// Whether the decision's trigger is at or before these positions.
  bool is_among(const Place& place, const WrittenPositions& written) const;

 private:
  /// A trigger, or the published feature.
  struct Origin {
    std::string name;  ///< As JSON.
    std::size_t source = 0;
    TimeReader times;
    std::vector<FieldId> slice;  ///< Its field or, if it is computed, one for each reference.
    std::optional<Expression> computed_slice;
  };

  Place place_at(EventTime written) const;
  void set_origin(Place& place, const Origin& origin, std::string_view slice) const;
  // For these two, the line must be the one that `fields_` has read last.
  std::string read_slice(const Origin& origin, EventTime time) const;
  void file_by_column(Place& place, const Origin& origin);

  const Plan& plan_;
  const FinalizePlan& table_;
  std::size_t output_;
  TimeReader own_times_{{}};
  FieldReader fields_;
  FieldId trigger_;
  FieldId column_;
  FieldId partition_ = fields_.want("partition");
  FieldId position_ = fields_.want("position");
  FieldReader whole_fields_;
  std::vector<FieldId> identifying_ = whole_fields_.want_all({"trigger", "time", "position", "event"});
  std::vector<Origin> origins_;
  const FeaturePlan* tumble_;  ///< Null unless the lines are windows.

  std::uint64_t without_column_ = 0;
};

}  // namespace tidegate
