#pragma once

#include <string>

#include "messages/record_batch.hpp"
#include "plan/plan.hpp"

// A Debezium field can have two columns: what was sent, for outputs, and what its schema says that it means,
// for times, keys and filters. In any other format the two are one column.
namespace tidegate {

FieldId want_meaning(const SourcePlan& source, const std::string& path, Projection& projection);

/// Completes a decoded batch: a value of which the schema says nothing means what was sent, and a value
/// inside a JSON column was sent as what it means.
void fill_meanings(const Projection& projection, RecordBatch& records);

}  // namespace tidegate
