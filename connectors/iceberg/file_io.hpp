#pragma once

#include <string>

#include "connectors/http/http_client.hpp"
#include "connectors/iceberg/table_metadata.hpp"
#include "plan/iceberg_address.hpp"

namespace tidegate::iceberg {

/// Reads and writes a table's files, on this machine or in S3. Credentials come from the settings, the usual
/// `AWS_` variables or the catalog's configuration; without any, requests are not signed. One thread uses it
/// at a time.
class FileIO {
 public:
  /// `http` must outlive it.
  FileIO(S3Settings settings, HttpClient& http);

  /// Reads a whole file, or with `last` at least that many bytes at its end. Throws a ConfigError for a
  /// location or settings that cannot work, and a Failure if the read fails.
  std::string read(const std::string& location, const ClientConfig& config, std::size_t last = 0);
  /// The file is durable when this returns. It throws as `read` does.
  void write(const std::string& location, const ClientConfig& config, std::string_view content);

 private:
  /// A GET, or with `content` a PUT.
  std::string send_to_s3(const std::string& location, const ClientConfig& config, std::size_t last,
                         std::optional<std::string_view> content);

  S3Settings settings_;
  HttpClient& http_;
};

}  // namespace tidegate::iceberg
