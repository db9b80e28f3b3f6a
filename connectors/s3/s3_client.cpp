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
  return user.why_unsigned.empty() ? "; check the key, and that it may list the bucket and use its objects"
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

S3Client::S3Client(int attempts, StopRequested should_stop, Settings own)
    : own_(std::move(own)),
      attempts_(attempts),
      should_stop_(std::move(should_stop)),
      http_(http_options(should_stop_)) {
  const char* const set = std::getenv("AWS_MAX_ATTEMPTS");
  if (set != nullptr && *set != '\0' && (!absl::SimpleAtoi(set, &attempts_) || attempts_ < 1))
    throw Failure("AWS_MAX_ATTEMPTS is not a number from 1 up");
}

std::optional<std::string> S3Client::send(const Call& call) {
  using namespace std::chrono_literals;
  const Location location = Location::of(call.url);
  Deadline deadline(std::chrono::nanoseconds::max(), should_stop_);
  Backoff backoff(200ms, 20s);
  for (int attempt = 1;; ++attempt) {
    const Settings settings = merged(own_, user_.settings);
    if (const std::string fault = check_settings(settings); !fault.empty()) throw Failure(fault);
    HttpRequest request = make_request(settings, location, call.query);
    request.headers.insert(request.headers.end(), call.headers.begin(), call.headers.end());
    if (call.content) make_put(request, *call.content);
    if (call.removes) request.method = "DELETE";
    HttpResponse response = http_.send(request);
    // A copy can fail after its status has been sent.
    if (call.content && response.status == 200 && response.body.find("<Error>") != std::string::npos)
      response.status = 500;
    if (response.status / 100 == 2) return std::move(response.body);
    if (response.status == 404 && call.may_be_absent) return std::nullopt;
    // Keys that expire are renewed in their file.
    const std::string key = std::exchange(user_, UserSettings::load()).settings.access_key_id;
    const std::string failure =
        fmt::format("cannot {} {} {} {}: {}{}", request.method.empty() ? "read" : "write", call.shown,
                    request.method.empty() ? "from" : "at", endpoint_of(settings, location.bucket),
                    describe_failure(response),
                    remedy_for(response, own_.access_key_id.empty() ? user_ : UserSettings{}));
    const bool may_help = may_pass(response) || key != user_.settings.access_key_id;
    if (!may_help || attempt >= attempts_ || deadline.has_passed()) throw Failure(failure);
    constexpr int quiet_attempts = 3;
    if (attempt == quiet_attempts) log_warning("{}; trying again", failure);
    deadline.sleep(backoff.next());
  }
}

std::vector<FileStore::Entry> S3Client::list(const std::string& pattern) {
  return list_keys(unescape_pattern(pattern), fixed_start(pattern),
                   [&](const std::string& path) { return matches_pattern(pattern, path); });
}

std::vector<FileStore::Entry> S3Client::list_under(const std::string& start) {
  return list_keys(start, Location::of(start).key, [](const std::string& /*path*/) { return true; });
}

std::vector<FileStore::Entry> S3Client::list_keys(
    const std::string& shown, const std::string& start,
    const std::function<bool(const std::string& path)>& is_wanted) {
  const std::string bucket = fmt::format("{}{}/", s3_scheme, Location::of(shown).bucket);
  const std::string query = "list-type=2&prefix=" + url_encode(start);
  std::vector<FileStore::Entry> objects;
  std::set<std::string> tokens;
  for (std::string next;;) {
    const std::string xml =
        send({shown, bucket,
              next.empty() ? query : fmt::format("continuation-token={}&{}", url_encode(next), query)})
            .value_or("");
    pugi::xml_document document;
    const bool is_xml = document.load_buffer(xml.data(), xml.size());
    const pugi::xml_node page = document.child("ListBucketResult");
    for (const pugi::xml_node object : page.children("Contents")) {
      std::string path = bucket + object.child_value("Key");
      // Consoles make an empty object to stand for a folder.
      if (path.ends_with('/') || !is_wanted(path)) continue;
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
  std::string bytes = send({object.path, object.path, {}, headers}).value_or("");
  if (bytes.size() != count) {
    throw Failure(fmt::format("cannot read {}: the server sent {} bytes for a range of {}", object.path,
                              bytes.size(), count));
  }
  return bytes;
}

std::optional<std::string> S3Client::find(const std::string& url) {
  return send({.shown = url, .url = url, .may_be_absent = true});
}

void S3Client::put(const std::string& url, std::string_view content) {
  send({.shown = url, .url = url, .content = content});
}

void S3Client::copy(const std::string& from, const std::string& to) {
  const Location source = Location::of(from);
  send({.shown = to,
        .url = to,
        .headers = {"x-amz-copy-source: " + url_encode(source.bucket + '/' + source.key, "/")},
        .content = ""});
}

void S3Client::remove(const std::string& url) {
  send({.shown = url, .url = url, .removes = true, .may_be_absent = true});
}

}  // namespace tidegate::s3
