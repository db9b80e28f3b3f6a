#pragma once

#include <memory>

#include "storage/aggregate/accumulator.hpp"

namespace tidegate {

/// For `first` and `last`: it keeps the oldest value, and the `plan.limit` newest, by the order of versions.
std::unique_ptr<Accumulator> make_ends_accumulator(const AccumulatorPlan& plan);

}  // namespace tidegate
