#pragma once

#include <string>

#include "cli/init/sample.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// The flags of `tidegate init` that say where topics are.
struct ServerFlags {
  std::string brokers;
  std::string registry;
  std::string file;  ///< Holds `[kafka]` and `[registry]` as a pipeline would.
};

/// The brokers and the registry, as a pipeline names them. Secrets stay the variables that they were.
class Servers {
 public:
  explicit Servers(const ServerFlags& flags);

  /// The `[kafka]` and `[registry]` tables; empty without any flag.
  const std::string& text() const { return text_; }
  /// The first records of each partition. `argument` is `topic_prefix` and a topic. Throws a Failure if it
  /// cannot be read or has no record.
  Sample read(const std::string& argument) const;

 private:
  std::string text_;
  std::string file_;
};

}  // namespace tidegate
