#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/source/record_reader.hpp"
#include "plan/expression/expression.hpp"

namespace tidegate {

/// Fills the columns of a projection that expressions give: see plan/computed_fields.hpp. Decoders treat such
/// a name as any other, and what they find under it is replaced. Any thread may use it.
class FieldComputer {
 public:
  /// Adds the fields that the expressions read to the projection, which must have all others by now. `keys`
  /// are those whose length is limited. The source must outlive it.
  FieldComputer(const SourcePlan& source, Projection& projection, const std::vector<FieldId>& keys = {});

  /// As `RecordReader::read`, with the computed fields.
  SourceBatch read(const RecordReader& reader, RecordBatch records, std::size_t partition) const;

  bool reads_time() const { return reads_time_; }
  /// Computes one row again, after its time has been changed.
  void compute_again(SourceBatch& batch, std::size_t row) const;

 private:
  /// An entry of `fields` may give the record's time, and one that reads the time may give its slice.
  enum class Stage : std::uint8_t { before_time, after_time, after_entries };

  struct Step {
    std::string name;
    Expression expression;
    Stage stage = Stage::before_time;
    std::vector<FieldId> inputs;   ///< For each reference. `none` stands for the time.
    std::vector<FieldId> outputs;  ///< The field, and what it means if that has a column of its own.
    bool is_key = false;
    bool is_required = false;  ///< The source's settings name it, so a record is of no use without it.
  };
  /// A column whose values are moved before an entry of `fields` replaces them.
  struct SetAside {
    FieldId from;
    FieldId to;
  };
  class Inputs;

  void add_step(const std::string& name, Expression expression, Projection& projection);
  FieldId want_own(const std::string& name, Projection& projection);
  void compute(Stage stage, RecordBatch& records, const EventTime* times, std::size_t begin,
               std::size_t end) const;
  void refuse_unusable(SourceBatch& batch) const;

  const SourcePlan& source_;
  const Projection& projection_;
  std::vector<Step> steps_;
  std::vector<SetAside> set_aside_;
  bool reads_time_ = false;
};

/// The sentence for a flaw that one of these fields has in a row, or null.
const std::string* find_flaw(const RecordBatch& records, const std::vector<FieldId>& fields, std::size_t row);

}  // namespace tidegate
