#include "runtime/feed/open_source.hpp"

#include <utility>

#include "connectors/file/file_source.hpp"
#include "connectors/kafka/topic_source.hpp"

namespace tidegate {

std::unique_ptr<SourceReader> open_source(const SourcePlan& source, ReadOptions options) {
  if (!source.kafka.empty()) return kafka::open_topic(source, std::move(options));
  return open_files(source, std::move(options));
}

}  // namespace tidegate
