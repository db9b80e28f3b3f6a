#include "connectors/file/source_messages.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"

namespace tidegate {

void fail_source(const SourcePlan& source, const std::string& cause) {
  throw Failure("source " + source.name + ": " + cause);
}

void refuse_rolled_state(const SourcePlan& source) {
  fail_source(
      source,
      "its state is of rolled files, which would be read again; set `rolled = true`, or give the source "
      "a new name");
}

void warn_of_replaced(const SourcePlan& source, const std::string& path) {
  log_warning("source {}: {} was replaced, and its new content is not read; give each new file a new name",
              source.name, path);
}

void warn_of_removed(const SourcePlan& source, const std::string& path) {
  log_warning("source {}: {} was removed before it was read", source.name, path);
}

void warn_of_earlier_name(const SourcePlan& source, const std::string& path, const std::string& current) {
  log_warning("source {}: {} has appeared after {}, whose name is later; with `rolled`, it is not read",
              source.name, path, current);
}

}  // namespace tidegate
