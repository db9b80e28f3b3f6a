#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/retry.hpp"
#include "connectors/file/whole_file.hpp"
#include "connectors/http/http_client.hpp"
#include "connectors/s3/s3_settings.hpp"

namespace tidegate::s3 {

/// Lists, reads and writes objects, with the user's AWS settings. A call blocks, tries again after what may
/// be an outage, and in the end throws a Failure. One thread uses it at a time.
class S3Client {
 public:
  /// `AWS_MAX_ATTEMPTS` overrides `attempts`. A request is given up soon after `should_stop` is true.
  /// `own` takes precedence over the user's settings.
  S3Client(int attempts, StopRequested should_stop, Settings own = {});

  /// The objects that match a path, a folder or a glob, sorted. An object's version is its ETag.
  std::vector<FileStore::Entry> list(const std::string& pattern);
  /// Likewise, all whose paths start with this text.
  std::vector<FileStore::Entry> list_under(const std::string& start);
  /// A range of that very version.
  std::string read(const FileStore::Entry& object, std::uint64_t offset, std::size_t count);
  /// Nothing if there is no such object.
  std::optional<std::string> find(const std::string& url);
  void put(const std::string& url, std::string_view content);
  void copy(const std::string& from, const std::string& to);
  void remove(const std::string& url);

 private:
  struct Call {
    std::string shown;
    std::string url;
    std::string query;
    std::vector<std::string> headers;
    std::optional<std::string_view> content;
    bool removes = false;
    bool may_be_absent = false;
  };

  std::vector<FileStore::Entry> list_keys(const std::string& shown, const std::string& start,
                                          const std::function<bool(const std::string& path)>& is_wanted);
  std::optional<std::string> send(const Call& call);

  Settings own_;
  int attempts_;
  StopRequested should_stop_;
  UserSettings user_ = UserSettings::load();
  HttpClient http_;
};

}  // namespace tidegate::s3
