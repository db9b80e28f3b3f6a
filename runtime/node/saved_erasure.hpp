#pragma once

#include <string>

#include "messages/erasure.hpp"

namespace tidegate {

/// Takes all the steps on a state that no node has open. Call it before starting threads.
ErasureReport erase_from_state(const std::string& directory, const std::string& field,
                               const std::string& value);

}  // namespace tidegate
