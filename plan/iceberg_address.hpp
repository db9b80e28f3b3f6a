#pragma once

#include <optional>
#include <string>

namespace tidegate::iceberg {

/// OAuth 2 client credentials, for which a token endpoint gives a catalog's bearer tokens.
struct OAuthSettings {
  std::string url;
  std::string client_id;
  std::string client_secret;  ///< A secret.
  std::string scope = "catalog";
  std::string audience;  ///< Empty to send none.
};

/// A table in a REST catalog, and the property that holds its watermark.
struct TableAddress {
  std::string catalog;  ///< The URL that `/v1` is appended to.
  std::string name;     ///< The levels of its namespace and its own name, joined by dots.
  std::string warehouse;
  std::string prefix;  ///< For a catalog whose `/v1/config` gives none.
  std::string token;   ///< A secret.
  std::string property = "tidegate.finalization-watermark";
  std::optional<OAuthSettings> oauth;  ///< In place of `token`.
};

/// How to reach S3. A setting that is empty comes from the usual `AWS_` variables.
struct S3Settings {
  std::string endpoint;
  std::string region;
  std::string access_key_id;
  std::string secret_access_key;  ///< A secret, like `session_token`.
  std::string session_token;
};

/// Each returns what is wrong with the text, or an empty string if it is valid. The text is not quoted, since
/// it may hold a secret.
std::string check_url(const std::string& url);
std::string check_table_name(const std::string& name);
std::string check_header_value(const std::string& value);

std::string without_end_slash(std::string url);

}  // namespace tidegate::iceberg
