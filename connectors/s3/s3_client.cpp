#include "connectors/s3/s3_client.hpp"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <pugixml.hpp>
#include <set>
#include <utility>

#include "base/log.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/s3/s3_request.hpp"

namespace tidegate::s3 {
namespace {

HttpOptions http_options(StopRequested should_stop) {
  using namespace std::chrono_literals;
  return {.proxy = HttpOptions::Proxy::from_environment,
          .reuse = HttpOptions::Reuse::for_gets,
          .connect_timeout = 10s,
          .stall_timeout = 20s,
          .max_body_bytes = std::size_t{1} << 30U,
          .user_agent = "tidegate",
          // A request to stop must not fail the read of a healthy server, so it has some time left.
          .should_abort = [deadline =
                               Deadline(std::chrono::nanoseconds::max(), std::move(should_stop))]() mutable {
            return deadline.has_passed();
          }};
}

bool may_pass(const HttpResponse& response) {
  return response.status == 0 || response.status == 408 || response.status == 429 || response.status >= 500;
}

std::string remedy_for(const HttpResponse& response, const UserSettings& user) {
  const bool is_elsewhere = response.status == 301 || response.status == 307 ||
                            describe_failure(response).ends_with("AuthorizationHeaderMalformed");
  if (is_elsewhere) return "; set AWS_REGION to the bucket's region";
  if (response.status == 412) return "; it was replaced while it was read. Give each new file a new name";
  if (response.status != 403) return {};
  return user.why_unsigned.empty() ? "; check the key, and that it may list the bucket and get its objects"
                                   : "; " + user.why_unsigned;
}

/// The start of the key that all of a pattern's matches share.
std::string fixed_start(const std::string& pattern) {
  std::size_t end = 0;
  while (end < pattern.size() && std::string_view("*?[").find(pattern[end]) == std::string_view::npos)
    end += pattern[end] == '\\' ? 2 : 1;
  return Location::of(unescape_pattern(pattern.substr(0, end))).key;
}

}  // namespace

S3Client::S3Client(int attempts, StopRequested should_stop)
    : attempts_(attempts), should_stop_(std::move(should_stop)), http_(http_options(should_stop_)) {
  const char* const set = std::getenv("AWS_MAX_ATTEMPTS");
  if (set != nullptr && *set != '\0' && (!absl::SimpleAtoi(set, &attempts_) || attempts_ < 1))
    throw Failure("AWS_MAX_ATTEMPTS is not a number from 1 up");
}

std::string S3Client::get(const std::string& shown, const std::string& url, const std::string& query,
                          const std::vector<std::string>& headers) {
  using namespace std::chrono_literals;
  const Location location = Location::of(url);
  Deadline deadline(std::chrono::nanoseconds::max(), should_stop_);
  Backoff backoff(200ms, 20s);
  for (int attempt = 1;; ++attempt) {
    if (const std::string fault = check_settings(user_.settings); !fault.empty()) throw Failure(fault);
    HttpRequest request = make_request(user_.settings, location, query);
    request.headers.insert(request.headers.end(), headers.begin(), headers.end());
    HttpResponse response = http_.send(request);
    if (response.status == 200 || response.status == 206) return std::move(response.body);
    // Keys that expire are renewed in their file.
    const std::string key = std::exchange(user_, UserSettings::load()).settings.access_key_id;
    const std::string failure =
        fmt::format("cannot read {} from {}: {}{}", shown, endpoint_of(user_.settings, location.bucket),
                    describe_failure(response), remedy_for(response, user_));
    const bool may_help = may_pass(response) || key != user_.settings.access_key_id;
    if (!may_help || attempt >= attempts_ || deadline.has_passed()) throw Failure(failure);
    constexpr int quiet_attempts = 3;
    if (attempt == quiet_attempts) log_warning("{}; trying again", failure);
    deadline.sleep(backoff.next());
  }
}

std::vector<FileStore::Entry> S3Client::list(const std::string& pattern) {
  const std::string shown = unescape_pattern(pattern);
  const std::string bucket = fmt::format("{}{}/", s3_scheme, Location::of(shown).bucket);
  const std::string query = "list-type=2&prefix=" + url_encode(fixed_start(pattern));
  std::vector<FileStore::Entry> objects;
  std::set<std::string> tokens;
  for (std::string next;;) {
    const std::string xml =
        get(shown, bucket,
            next.empty() ? query : fmt::format("continuation-token={}&{}", url_encode(next), query), {});
    pugi::xml_document document;
    const bool is_xml = document.load_buffer(xml.data(), xml.size());
    const pugi::xml_node page = document.child("ListBucketResult");
    for (const pugi::xml_node object : page.children("Contents")) {
      std::string path = bucket + object.child_value("Key");
      // Consoles make an empty object to stand for a folder.
      if (path.ends_with('/') || !matches_pattern(pattern, path)) continue;
      objects.push_back(
          {std::move(path), object.child("Size").text().as_ullong(), object.child_value("ETag")});
    }
    next = page.child_value("NextContinuationToken");
    const bool has_more = page.child("IsTruncated").text().as_bool();
    if (!is_xml || !page || (has_more && (next.empty() || !tokens.insert(next).second)))
      throw Failure(fmt::format("cannot read {}: the server's answer is not a list of objects", shown));
    if (!has_more) break;
  }
  std::ranges::sort(objects, {}, &FileStore::Entry::path);
  return objects;
}

std::string S3Client::read(const FileStore::Entry& object, std::uint64_t offset, std::size_t count) {
  std::vector headers{fmt::format("Range: bytes={}-{}", offset, offset + count - 1)};
  if (!object.version.empty() && iceberg::check_header_value(object.version).empty())
    headers.push_back("If-Match: " + object.version);
  std::string bytes = get(object.path, object.path, {}, headers);
  if (bytes.size() != count) {
    throw Failure(fmt::format("cannot read {}: the server sent {} bytes for a range of {}", object.path,
                              bytes.size(), count));
  }
  return bytes;
}

}  // namespace tidegate::s3
