#pragma once

#include "plan/column_type.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// What a look at a source's input has found. Both are records. A topic's schemas include the
/// newest of its subject.
struct InputSurvey {
  ColumnType stated = ColumnType::of(ColumnType::Kind::record);  ///< By the input's schemas.
  ColumnType seen = ColumnType::of(ColumnType::Kind::record);    ///< The least that holds the values read.
};

/// Reads all of the input, or of a file with a schema only the start. Throws a Failure if it cannot.
InputSurvey survey_whole_input(const Plan& plan, const SourcePlan& source);

/// Reads what there is at the start of each partition. An input that cannot be read yet adds nothing.
InputSurvey survey_start_of_input(const Plan& plan, const SourcePlan& source);

}  // namespace tidegate
