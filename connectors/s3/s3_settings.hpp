#pragma once

#include <map>
#include <string>
#include <string_view>

#include "plan/iceberg_address.hpp"

// Where S3 is and who reads it, as AWS's own tools find out. Nothing here asks a server.
namespace tidegate::s3 {

using Settings = iceberg::S3Settings;

/// Takes what `first` lacks from `second`. The credentials all come from one of the two.
Settings merged(Settings first, const Settings& second);

/// From the `AWS_` variables.
Settings settings_from_environment();

/// The settings of one section of AWS's `config` or `credentials` file, by their names in lower case.
std::map<std::string, std::string> read_profile(std::string_view file, std::string_view section);

/// The variables, and then the profile that `AWS_PROFILE` names, or the default one.
struct UserSettings {
  static UserSettings load();

  Settings settings;
  std::string why_unsigned;  ///< Empty if there are credentials.
};

}  // namespace tidegate::s3
