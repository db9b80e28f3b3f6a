#include "messages/failure.hpp"
#include "runtime/inspect/inspector.hpp"

namespace tidegate {

std::unique_ptr<Inspector> inspect_state(const std::string& directory) {
  throw Failure(directory + " holds no description of its pipeline");
}

}  // namespace tidegate
