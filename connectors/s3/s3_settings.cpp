#include "connectors/s3/s3_settings.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <vector>

#include "base/utf8.hpp"

namespace tidegate::s3 {
namespace {

/// The first of these variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

/// Empty for a file that is not there, as it is for AWS's tools.
std::string shared_file(const char* named_by, std::string_view name) {
  const std::string home = variable({"HOME"});
  std::string path = variable({named_by});
  if (path.empty()) path = fmt::format("~/.aws/{}", name);
  if (path.starts_with("~/")) path.replace(0, 1, home);
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::string stripped(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

}  // namespace

Settings merged(Settings first, const Settings& second) {
  if (first.endpoint.empty()) first.endpoint = second.endpoint;
  if (first.region.empty()) first.region = second.region;
  if (!first.access_key_id.empty()) return first;
  return {first.endpoint, first.region, second.access_key_id, second.secret_access_key, second.session_token};
}

Settings settings_from_environment() {
  return {variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
          variable({"AWS_REGION", "AWS_DEFAULT_REGION"}), variable({"AWS_ACCESS_KEY_ID"}),
          variable({"AWS_SECRET_ACCESS_KEY"}), variable({"AWS_SESSION_TOKEN"})};
}

std::map<std::string, std::string> read_profile(std::string_view file, std::string_view section) {
  if (file.starts_with(byte_order_mark)) file.remove_prefix(byte_order_mark.size());
  std::map<std::string, std::string> values;
  bool is_wanted = false;
  std::string service;  // A name without a value, whose own settings follow it, indented.
  const std::vector<std::string> lines = absl::StrSplit(std::string(file), '\n');
  for (const std::string& raw : lines) {
    const std::string line = stripped(raw);
    const std::size_t equals = line.find('=');
    if (line.starts_with('[')) {
      is_wanted = stripped(line.substr(1, line.find(']') - 1)) == section;
      service.clear();
    } else if (is_wanted && equals != std::string::npos && !line.starts_with('#') && !line.starts_with(';')) {
      const std::string name = absl::AsciiStrToLower(stripped(line.substr(0, equals)));
      const std::string value = stripped(line.substr(equals + 1));
      const bool is_nested = !service.empty() && (raw.starts_with(' ') || raw.starts_with('\t'));
      values[is_nested ? fmt::format("{}.{}", service, name) : name] = value;
      if (!is_nested) service = value.empty() ? name : "";
    }
  }
  return values;
}

UserSettings UserSettings::load() {
  std::string name = variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  if (name.empty()) name = "default";
  const std::string config = shared_file("AWS_CONFIG_FILE", "config");
  auto profile = read_profile(shared_file("AWS_SHARED_CREDENTIALS_FILE", "credentials"), name);
  profile.merge(read_profile(config, "profile " + name));
  if (name == "default") profile.merge(read_profile(config, name));
  const bool is_absent = profile.empty();

  Settings saved{read_profile(config, "services " + profile["services"])["s3.endpoint_url"],
                 profile["region"], profile["aws_access_key_id"], profile["aws_secret_access_key"],
                 profile["aws_session_token"]};
  if (saved.endpoint.empty()) saved.endpoint = profile["endpoint_url"];
  UserSettings user{merged(settings_from_environment(), saved)};
  if (!user.settings.access_key_id.empty()) return user;
  user.why_unsigned = is_absent && name != "default"
                          ? fmt::format("there is no AWS profile `{}`", name)
                          : fmt::format(
                                "neither AWS_ACCESS_KEY_ID nor the AWS profile `{}` has a key. For a "
                                "role or single sign-on, use `aws configure export-credentials`",
                                name);
  return user;
}

}  // namespace tidegate::s3
