#pragma once

#include "base/pack.hpp"
#include "plan/plan.hpp"

// As much of a plan as it takes to read its state: no input path, address, client setting or password.
// settings_table.hpp says which settings those are.
//
// The settings with a position come first, in a fixed layout without names. Each of the others follows as a
// name and a value, unless it has its default. A reader skips the names that it does not know.
namespace tidegate {

void pack_saved_settings(Packer& out, Plan plan);

/// Reads to the end of `in`. What was not saved keeps its default. Throws a Failure if the bytes are damaged.
Plan unpack_saved_settings(Unpacker& in);

}  // namespace tidegate
