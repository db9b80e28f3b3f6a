#pragma once

#include <string>
#include <vector>

#include "base/time_text.hpp"
#include "messages/source_batch.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {

/// Makes the rows of one table that lands a source. Any thread may use it.
class Lander {
 public:
  /// `table` is an index into the plan's `finalize`. The source must outlive it.
  Lander(const Plan& plan, std::size_t table, const SourcePlan& source, Projection& projection);

  std::size_t table() const { return table_; }

  /// Appends these records to a block of table rows. An export's records have no place in the log.
  void append(const SourceBatch& batch, SelectionView rows, bool is_export, Bytes& block) const;

 private:
  struct Computed {
    std::string name;  ///< As JSON.
    FieldId field;
  };

  EventTime time_of(const SourceBatch& batch, std::size_t row) const;
  /// The record with its computed fields, and with what its dates and times mean.
  void write_record(const SourceBatch& batch, std::size_t row, std::string_view meanings, Bytes& out) const;

  std::size_t table_;
  const SourcePlan& source_;
  TimeReader times_;
  TimeReader plain_times_{{}};
  FieldId column_ = FieldId::none;  ///< None where a record's own time decides its partition.
  FieldId op_ = FieldId::none;
  std::vector<Computed> computed_;
};

}  // namespace tidegate
