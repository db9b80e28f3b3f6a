#include "runtime/feed/open_source.hpp"

#include <utility>

#include "connectors/file/file_source.hpp"
#include "connectors/file/parquet_files.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/kafka/topic_source.hpp"
#include "connectors/s3/s3_source.hpp"

namespace tidegate {

std::unique_ptr<SourceReader> open_source(const SourcePlan& source, ReadOptions options) {
  if (!source.kafka.empty()) return kafka::open_topic(source, std::move(options));
  if (is_in_s3(source)) return s3::open_objects(source, std::move(options));
  if (source.rolled && starts_with_parquet(source)) return open_rolled_parquet(source, std::move(options));
  return open_files(source, std::move(options));
}

}  // namespace tidegate
