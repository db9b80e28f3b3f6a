#include "connectors/iceberg/file_io.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/json_text.hpp"

namespace tidegate::iceberg {
namespace {

void fill_from(const char* variable, std::string& setting) {
  const char* value = std::getenv(variable);
  if (setting.empty() && value != nullptr) setting = value;
}

S3Settings s3_settings_in(const Properties& properties) {
  const auto value = [&](std::string_view name) {
    const auto found = properties.find(name);
    return found == properties.end() ? "" : found->second;
  };
  return {value("s3.endpoint"), value("s3.region").empty() ? value("client.region") : value("s3.region"),
          value("s3.access-key-id"), value("s3.secret-access-key"), value("s3.session-token")};
}

/// Takes what `first` lacks from `second`. The credentials all come from one of the two.
S3Settings merged(S3Settings first, const S3Settings& second) {
  if (first.endpoint.empty()) first.endpoint = second.endpoint;
  if (first.region.empty()) first.region = second.region;
  if (!first.access_key_id.empty()) return first;
  return {first.endpoint, first.region, second.access_key_id, second.secret_access_key, second.session_token};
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

/// The code in an S3 error. The rest is left out, since it may repeat the request's credentials.
std::string error_code(const std::string& xml) {
  constexpr std::string_view tag = "<Code>";
  const std::size_t start = xml.find(tag);
  if (start == std::string::npos) return {};
  const std::size_t begin = start + tag.size();
  return ' ' + url_encode(xml.substr(begin, xml.find('<', begin) - begin));
}

}  // namespace

FileIO::FileIO(S3Settings settings, HttpClient& http) : settings_(std::move(settings)), http_(http) {
  fill_from("AWS_ENDPOINT_URL_S3", settings_.endpoint);
  fill_from("AWS_ENDPOINT_URL", settings_.endpoint);
  fill_from("AWS_REGION", settings_.region);
  fill_from("AWS_DEFAULT_REGION", settings_.region);
  if (!settings_.access_key_id.empty()) return;
  fill_from("AWS_ACCESS_KEY_ID", settings_.access_key_id);
  fill_from("AWS_SECRET_ACCESS_KEY", settings_.secret_access_key);
  fill_from("AWS_SESSION_TOKEN", settings_.session_token);
}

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
      merged(merged(s3_settings_in(config.overrides), settings_), s3_settings_in(config.defaults));
  const std::string path = location.substr(location.find("//") + 2);
  const std::string bucket = url_encode(path.substr(0, path.find('/')));
  const std::string key = url_encode(path.substr(path.find('/') + 1), "/");
  std::string region = url_encode(settings.region);
  if (region.empty()) region = "us-east-1";
  std::string endpoint = without_end_slash(settings.endpoint);
  if (const std::string fault = endpoint.empty() ? "" : check_url(endpoint); !fault.empty())
    throw ConfigError("the S3 endpoint " + fault);
  if (!check_header_value(settings.session_token + settings.access_key_id).empty())
    throw ConfigError("the S3 credentials hold a line break or another control character");
  // A bucket with dots in its name goes in the path: as a host name it would not match AWS's certificate.
  const bool names_host = endpoint.empty() && bucket.find('.') == std::string::npos;
  if (endpoint.empty())
    endpoint = fmt::format("https://{}s3.{}.amazonaws.com", names_host ? bucket + '.' : "", region);

  HttpRequest request{.url = fmt::format("{}/{}{}", endpoint, names_host ? "" : bucket + '/', key),
                      .headers = {"x-amz-content-sha256: UNSIGNED-PAYLOAD"}};
  if (!settings.access_key_id.empty())
    request.s3_credentials = {region, settings.access_key_id, settings.secret_access_key};
  if (!settings.session_token.empty())
    request.headers.push_back("x-amz-security-token: " + settings.session_token);
  if (last > 0) request.headers.push_back(fmt::format("Range: bytes=-{}", last));
  HttpResponse response = http_.send(request);
  constexpr int ok = 200, partial_content = 206;
  if (response.status == ok || (last > 0 && response.status == partial_content))
    return std::move(response.body);
  throw Failure(fmt::format(
      "cannot read {} from {}: {}{}", json_string(location), endpoint,
      response.status == 0 ? response.error
                           : fmt::format("HTTP {}{}", response.status, error_code(response.body)),
      settings.access_key_id.empty() ? " (no credentials are set in `s3` or AWS_ACCESS_KEY_ID)" : ""));
}

}  // namespace tidegate::iceberg
