#pragma once

#include <string>

#include "connectors/iceberg/http.hpp"
#include "connectors/iceberg/table_metadata.hpp"
#include "plan/iceberg_address.hpp"

namespace tidegate::iceberg {

/// Reads a table's files, from this machine or from S3. Credentials come from the settings, the usual
/// variables or the catalog's configuration; without any, requests are not signed. One thread uses it at a
/// time.
class FileIO {
 public:
  /// `http` must outlive it.
  FileIO(S3Settings settings, HttpClient& http);

  /// All of a file, or at least its `last` bytes. Throws a Failure.
  std::string read(const std::string& location, const ClientConfig& config, std::size_t last = 0);

 private:
  std::string read_s3(const std::string& location, const ClientConfig& config, std::size_t last);

  S3Settings settings_;
  HttpClient& http_;
};

}  // namespace tidegate::iceberg
