#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace tidegate::iceberg {

using Properties = std::map<std::string, std::string, std::less<>>;

/// A value in a valid JSON document, which must outlive it. What is absent or of another kind reads as empty.
class JsonView {
 public:
  JsonView() = default;
  /// The view is empty unless the document is a valid object.
  static JsonView of(const Bytes& document);

  bool empty() const { return json_.empty() || json_ == "null"; }
  JsonView operator[](std::string_view name) const;
  std::vector<JsonView> items() const;
  std::string text() const;
  std::optional<std::int64_t> integer() const;
  /// An object's members that are texts.
  Properties texts() const;

 private:
  explicit JsonView(std::string_view json) : json_(json) {}

  std::string_view json_;
};

}  // namespace tidegate::iceberg
