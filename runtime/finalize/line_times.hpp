#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "messages/field_reader.hpp"
#include "messages/time_text.hpp"
#include "runtime/outputs/finalize_plan.hpp"

namespace tidegate {

/// The name under which a table's statistics know a slice of one of the sources behind its output.
std::string slice_behind(const Plan& plan, std::size_t output, std::size_t source, std::string_view slice);

/// Finds the partition column and the slice in the lines of an output. One thread uses it at a time.
class LineTimes {
 public:
  struct Place {
    EventTime time;  ///< Minus infinity for a line that has none: a watermark record.
    std::string slice;
  };

  /// The references must outlive it.
  LineTimes(const Plan& plan, const FinalizePlan& table, std::size_t output);

  /// `Bytes::padding` bytes past the line must be readable.
  Place read(std::string_view line);

 private:
  /// A trigger, or the published feature.
  struct Origin {
    std::string name;  ///< As JSON.
    std::size_t source = 0;
    TimeReader times;
    FieldId slice = FieldId::none;
  };

  const Plan& plan_;
  const FinalizePlan& table_;
  std::size_t output_;
  TimeReader own_times_{{}};
  FieldReader fields_;
  FieldId trigger_;
  FieldId column_;
  std::vector<Origin> origins_;
  bool needs_fields_;
  std::uint64_t without_column_ = 0;
};

}  // namespace tidegate
