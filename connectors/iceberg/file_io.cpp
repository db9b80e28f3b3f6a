#include "connectors/iceberg/file_io.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/json_text.hpp"
#include "connectors/output/disk.hpp"
#include "connectors/s3/s3_request.hpp"

namespace tidegate::iceberg {
namespace {

S3Settings s3_settings_in(const Properties& properties) {
  const auto value = [&](std::string_view name) { return std::string(property_in(properties, name)); };
  return {value("s3.endpoint"), value("s3.region").empty() ? value("client.region") : value("s3.region"),
          value("s3.access-key-id"), value("s3.secret-access-key"), value("s3.session-token")};
}

/// Empty for a location in S3.
std::string local_path_of(const std::string& location) {
  // Writers use both `file:/a` and `file:///a`.
  if (location.starts_with('/') || location.starts_with("file:/"))
    return location.substr(location.starts_with("file://") ? 7 : location.find('/'));
  if (location.starts_with("s3://") || location.starts_with("s3a://") || location.starts_with("s3n://"))
    return {};
  throw ConfigError(
      fmt::format("cannot use {}: only local files and S3 are read and written; to finalize such a table, "
                  "send commit notifications instead",
                  json_string(location)));
}

std::string read_local(const std::string& path, std::size_t last) {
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
  const std::string path = local_path_of(location);
  return path.empty() ? send_to_s3(location, config, last, std::nullopt) : read_local(path, last);
}

void FileIO::write(const std::string& location, const ClientConfig& config, std::string_view content) {
  if (const std::string path = local_path_of(location); !path.empty())
    return RealDisk(true).replace(path, content);
  send_to_s3(location, config, 0, content);
}

std::string FileIO::send_to_s3(const std::string& location, const ClientConfig& config, std::size_t last,
                               std::optional<std::string_view> content) {
  const S3Settings settings =
      s3::merged(s3::merged(s3_settings_in(config.overrides), settings_), s3_settings_in(config.defaults));
  if (const std::string fault = s3::check_settings(settings); !fault.empty()) throw ConfigError(fault);
  const s3::Location object = s3::Location::of(location);
  HttpRequest request = s3::make_request(settings, object);
  if (last > 0) request.headers.push_back(fmt::format("Range: bytes=-{}", last));
  if (content) s3::make_put(request, *content);
  HttpResponse response = http_.send(request);
  constexpr int ok = 200, partial_content = 206;
  if (response.status == ok || (last > 0 && response.status == partial_content))
    return std::move(response.body);
  throw Failure(fmt::format(
      "cannot {} {} {} {}: {}{}", content ? "write" : "read", json_string(location), content ? "to" : "from",
      s3::endpoint_of(settings, object.bucket), s3::describe_failure(response),
      settings.access_key_id.empty() ? " (no credentials are set in `s3` or AWS_ACCESS_KEY_ID)" : ""));
}

}  // namespace tidegate::iceberg
