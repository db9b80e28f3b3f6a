#pragma once

#include <string>

#include "runtime/iceberg/address.hpp"
#include "runtime/iceberg/http.hpp"
#include "runtime/iceberg/json_view.hpp"

namespace tidegate::iceberg {

/// Reads a table's files, from this machine or from S3. Credentials come from the settings or the usual
/// variables and from nowhere else; without any, requests are not signed. One thread uses it at a time.
class Storage {
 public:
  /// `http` must outlive it.
  Storage(S3Settings settings, Http& http);

  /// `advice` is the catalog's, which may name an endpoint and a region. Throws a Failure.
  std::string read(const std::string& location, const Properties& advice);

 private:
  std::string read_s3(const std::string& location, const Properties& advice);

  S3Settings settings_;
  Http& http_;
};

}  // namespace tidegate::iceberg
