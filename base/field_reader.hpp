#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

class RecordLayout;

/// Names a field that a FieldReader picks out.
enum class FieldId : std::uint32_t { none };

/// Validates JSON objects and picks out the fields that were asked for. One thread uses it at a time.
class FieldReader {
 public:
  /// Who wrote the JSON. tidegate's own output wraps input records, so it may nest deeper than they do.
  enum class Origin : std::uint8_t { outside, own };
  static constexpr std::size_t max_depth = 128;

  FieldReader() : FieldReader(Origin::own) {}
  explicit FieldReader(Origin origin);
  FieldReader(FieldReader&&) noexcept;
  FieldReader& operator=(FieldReader&&) noexcept;
  ~FieldReader();

  /// Registers a field to pick out. A dotted path matches nested objects, and also a member with dots in its
  /// name. The empty path always reads as null.
  FieldId want(std::string_view path);
  std::vector<FieldId> want_all(const std::vector<std::string>& paths);
  /// Makes `read` compute `digest`, leaving out the `ignored` paths.
  void want_digest(std::vector<std::string> ignored);

  /// Returns why `json` is not a valid object, or null. `Bytes::padding` bytes past it must be readable.
  const char* read(std::string_view json);

  /// The field's JSON text in the last record read; empty if it is absent or null.
  std::string_view operator[](FieldId field) const { return values_[static_cast<std::size_t>(field)]; }
  /// Whether the last record has a backslash escape. If it has none, a string's contents are already its key
  /// text.
  bool has_escapes() const { return has_escapes_; }
  /// The layout that the last record had, if it is a known one. It numbers fields by their FieldId, and lasts
  /// until the next `read`.
  const RecordLayout* layout() const;
  /// A hash of the last record. It is equal for records with equal fields, in whatever order and spelling.
  std::uint64_t digest() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
  std::vector<std::string_view> values_;
  bool has_escapes_ = false;
};

/// A number's text, or a string's contents with its escapes still in. Empty for anything else.
inline std::string_view scalar_text(std::string_view json) {
  if (json.empty() || json.front() > '9') return {};
  return json.front() == '"' ? json.substr(1, json.size() - 2) : json;
}

/// The length of the valid JSON value that starts `json`.
std::size_t value_length(std::string_view json);

}  // namespace tidegate
