#include "connectors/iceberg/file_io.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/json_text.hpp"
#include "connectors/s3/s3_request.hpp"

namespace tidegate::iceberg {
namespace {

S3Settings s3_settings_in(const Properties& properties) {
  const auto value = [&](std::string_view name) {
    const auto found = properties.find(name);
    return found == properties.end() ? "" : found->second;
  };
  return {value("s3.endpoint"), value("s3.region").empty() ? value("client.region") : value("s3.region"),
          value("s3.access-key-id"), value("s3.secret-access-key"), value("s3.session-token")};
}

std::string read_local(const std::string& location, std::size_t last) {
  // Writers use both `file:/a` and `file:///a`.
  const std::string path = location.substr(location.starts_with("file://") ? 7 : location.find('/'));
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw Failure(
        fmt::format("cannot read {}: {}", json_string(path), std::generic_category().message(errno)));
  // The seek fails for a file that is shorter, which is then read whole.
  if (last > 0) file.seekg(-static_cast<std::streamoff>(last), std::ios::end);
  file.clear();
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace

FileIO::FileIO(S3Settings settings, HttpClient& http)
    : settings_(s3::merged(std::move(settings), s3::settings_from_environment())), http_(http) {}

std::string FileIO::read(const std::string& location, const ClientConfig& config, std::size_t last) {
  if (location.starts_with('/') || location.starts_with("file:/")) return read_local(location, last);
  if (location.starts_with("s3://") || location.starts_with("s3a://") || location.starts_with("s3n://"))
    return read_s3(location, config, last);
  throw ConfigError(
      fmt::format("cannot read {}: only local files and S3 are; send commit notifications instead",
                  json_string(location)));
}

std::string FileIO::read_s3(const std::string& location, const ClientConfig& config, std::size_t last) {
  const S3Settings settings =
      s3::merged(s3::merged(s3_settings_in(config.overrides), settings_), s3_settings_in(config.defaults));
  if (const std::string fault = s3::check_settings(settings); !fault.empty()) throw ConfigError(fault);
  const s3::Location object = s3::Location::of(location);
  HttpRequest request = s3::make_request(settings, object);
  if (last > 0) request.headers.push_back(fmt::format("Range: bytes=-{}", last));
  HttpResponse response = http_.send(request);
  constexpr int ok = 200, partial_content = 206;
  if (response.status == ok || (last > 0 && response.status == partial_content))
    return std::move(response.body);
  throw Failure(fmt::format(
      "cannot read {} from {}: {}{}", json_string(location), s3::endpoint_of(settings, object.bucket),
      s3::describe_failure(response),
      settings.access_key_id.empty() ? " (no credentials are set in `s3` or AWS_ACCESS_KEY_ID)" : ""));
}

}  // namespace tidegate::iceberg
