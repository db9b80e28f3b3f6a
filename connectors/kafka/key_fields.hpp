#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/field_reader.hpp"
#include "formats/schemas/message_schema.hpp"
#include "plan/plan.hpp"

namespace tidegate::kafka {

/// Appends a key or a header as a JSON string: its text, or its bytes in base64 if they are no text. Returns
/// whether they are.
bool append_text_or_base64(Bytes& out, std::string_view bytes);

/// Finds the fields that a source names in its messages' keys. It does no I/O, and one thread uses it. What
/// it returns is of the last key that it has read, and lasts until the next.
class KeyFields {
 public:
  /// The source must outlive it.
  explicit KeyFields(const SourcePlan& source);

  /// Whether the pipeline names `$kafka_key`. If not, a plain key matters only in a tombstone.
  bool wants_whole() const { return wants_whole_; }

  /// With a `schema`, the key starts with Confluent's header. Throws Undecodable.
  void read(std::string_view key, const MessageSchema* schema);

  /// Appends the named fields that the key has, as in message_parts.hpp. A tombstone's plain key is the one
  /// field of the primary key.
  void append_parts(Bytes& parts, bool is_tombstone) const;
  /// Throws Undecodable unless the key has the source's primary key.
  void require_row() const;
  /// The key as a JSON object, for a key that `require_row` has accepted.
  std::string row() const;
  /// As `MessageSchema::connect_fields`, for the members of `row`.
  std::string_view connect_fields() const { return connect_fields_; }
  /// The topic that a Debezium change would have gone to, if it was routed to one that tables share.
  std::string_view original_topic() const;

 private:
  void read_plain(std::string_view key);
  /// Reads `json_`, and returns why it is not valid, or null.
  const char* parse();
  void unwrap();

  const SourcePlan& source_;
  std::vector<std::string> key_names_;  ///< The fields that the primary key is, or is computed from.
  bool wants_whole_ = false;
  FieldReader reader_{FieldReader::Origin::outside};
  FieldId payload_ = reader_.want("payload");
  FieldId original_topic_ = reader_.want("__dbz__physicalTableIdentifier");
  std::vector<FieldId> fields_;  ///< For each named field. That of `$kafka_key` is none.
  std::vector<FieldId> primary_key_;
  Bytes json_, wrapped_;
  bool is_object_ = false;
  bool is_binary_ = false;
  std::string connect_fields_;
};

}  // namespace tidegate::kafka
