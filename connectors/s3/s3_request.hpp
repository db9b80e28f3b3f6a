#pragma once

#include <string>
#include <string_view>

#include "connectors/http/http_client.hpp"
#include "connectors/s3/s3_settings.hpp"

namespace tidegate::s3 {

/// The parts of `s3://BUCKET/KEY`.
struct Location {
  static Location of(std::string_view url);

  std::string bucket;
  std::string key;
};

/// Says why requests cannot be made with these settings, without quoting them. Empty if they can.
std::string check_settings(const Settings& settings);

/// The server that has the bucket, as a URL.
std::string endpoint_of(const Settings& settings, const std::string& bucket);

/// A GET, signed if there are credentials. A query must be encoded, and sorted by its names.
HttpRequest make_request(const Settings& settings, const Location& location, std::string_view query = {});

/// Makes that request one that writes these bytes.
void make_put(HttpRequest& request, std::string_view content);

/// Why a request failed. It has only the code of S3's error, since the rest may repeat the credentials.
std::string describe_failure(const HttpResponse& response);

}  // namespace tidegate::s3
