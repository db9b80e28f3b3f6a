#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/retry.hpp"
#include "connectors/file/whole_file.hpp"
#include "connectors/http/http_client.hpp"
#include "connectors/s3/s3_settings.hpp"

namespace tidegate::s3 {

/// Lists and reads objects, with the user's AWS settings. A call blocks, tries again after what may be an
/// outage, and in the end throws a Failure. One thread uses it at a time.
class S3Client {
 public:
  /// `AWS_MAX_ATTEMPTS` overrides `attempts`. A request is given up soon after `should_stop` is true.
  S3Client(int attempts, StopRequested should_stop);

  /// The objects that match a path, a folder or a glob, sorted. An object's version is its ETag.
  std::vector<FileStore::Entry> list(const std::string& pattern);
  /// A range of that very version.
  std::string read(const FileStore::Entry& object, std::uint64_t offset, std::size_t count);

 private:
  std::string get(const std::string& shown, const std::string& url, const std::string& query,
                  const std::vector<std::string>& headers);

  int attempts_;
  StopRequested should_stop_;
  UserSettings user_ = UserSettings::load();
  HttpClient http_;
};

}  // namespace tidegate::s3
