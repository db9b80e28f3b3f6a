#pragma once

#include <map>
#include <string>

namespace tidegate {

/// The `[registry]` table.
struct RegistryPlan {
  std::string url;  ///< Without credentials or a last slash.
  std::string user;
  std::string password;
  std::string token;
  std::string ca;  ///< An absolute path. If it is empty, the system's authorities are trusted.
};

/// A source's `schema` and `message`.
struct SchemaFile {
  std::string text;
  std::map<std::string, std::string> imports;  ///< The texts of a `.proto` file's imports, by their names.
  std::string message;
  std::string digest;  ///< Of all the texts.
};

}  // namespace tidegate
