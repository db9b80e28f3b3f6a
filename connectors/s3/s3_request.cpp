#include "connectors/s3/s3_request.hpp"

#include <fmt/core.h>

#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <algorithm>
#include <array>

namespace tidegate::s3 {
namespace {

std::string region_of(const Settings& settings) {
  return settings.region.empty() ? "us-east-1" : url_encode(settings.region);
}

/// A bucket with dots in its name goes in the path: as a host name it would not match AWS's certificate.
bool is_in_host(const Settings& settings, const std::string& bucket) {
  return settings.endpoint.empty() && bucket.find('.') == std::string::npos;
}

}  // namespace

Location Location::of(std::string_view url) {
  url.remove_prefix(url.find("//") + 2);
  const std::size_t slash = std::min(url.find('/'), url.size());
  return {std::string(url.substr(0, slash)), std::string(url.substr(std::min(slash + 1, url.size())))};
}

std::string check_settings(const Settings& settings) {
  const std::string endpoint = iceberg::without_end_slash(settings.endpoint);
  if (const std::string fault = endpoint.empty() ? "" : iceberg::check_url(endpoint); !fault.empty())
    return "the S3 endpoint " + fault;
  if (!iceberg::check_header_value(settings.session_token + settings.access_key_id).empty())
    return "the S3 credentials hold a line break or another control character";
  return {};
}

std::string endpoint_of(const Settings& settings, const std::string& bucket) {
  if (!settings.endpoint.empty()) return iceberg::without_end_slash(settings.endpoint);
  return fmt::format("https://{}s3.{}.amazonaws.com",
                     is_in_host(settings, bucket) ? url_encode(bucket) + '.' : "", region_of(settings));
}

HttpRequest make_request(const Settings& settings, const Location& location, std::string_view query) {
  HttpRequest request{.url = endpoint_of(settings, location.bucket) + '/',
                      .headers = {"x-amz-content-sha256: UNSIGNED-PAYLOAD"}};
  if (!is_in_host(settings, location.bucket))
    request.url += url_encode(location.bucket) + (location.key.empty() ? "" : "/");
  request.url += url_encode(location.key, "/");
  if (!query.empty()) request.url.append("?").append(query);
  if (!settings.access_key_id.empty())
    request.s3_credentials = {region_of(settings), settings.access_key_id, settings.secret_access_key};
  if (!settings.session_token.empty())
    request.headers.push_back("x-amz-security-token: " + settings.session_token);
  return request;
}

void make_put(HttpRequest& request, std::string_view content) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(), digest.data());
  request.headers.front() = fmt::format("x-amz-content-sha256: {:02x}", fmt::join(digest, ""));
  request.headers.emplace_back("Content-Type: application/octet-stream");
  request.method = "PUT";
  request.body = content;
}

std::string describe_failure(const HttpResponse& response) {
  if (response.status == 0) return response.error;
  constexpr std::string_view tag = "<Code>";
  constexpr std::size_t longest_code = 80;
  const std::string& xml = response.body;
  const std::size_t start = xml.find(tag);
  if (start == std::string::npos) return fmt::format("HTTP {}", response.status);
  const std::size_t begin = start + tag.size();
  return fmt::format("HTTP {} {}", response.status,
                     url_encode(xml.substr(begin, std::min(longest_code, xml.find('<', begin) - begin))));
}

}  // namespace tidegate::s3
