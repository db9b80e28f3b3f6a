#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/field_reader.hpp"
#include "base/time_text.hpp"
#include "messages/output_batch.hpp"
#include "plan/flat_plan.hpp"

namespace tidegate {

/// One record of a published feature.
struct PublishedChange {
  std::string_view op;  ///< `+I`, `-U`, `+U` or `-D`.
  EventTime time;
  std::string_view key;     ///< Key text, with its slice.
  std::string_view values;  ///< JSON, which is `null` for a delete that gives none.
  std::string_view before;  ///< The values that it replaces, if it has any.
  std::string_view repair;  ///< Digits, for a window that a repair publishes again.
};

/// What recovery needs to know of such a record's line.
struct PublishedPlace {
  EventTime time;
  std::string slice;
  std::string key;  ///< With its slice.
  bool is_retraction = false;
  std::string repair;
};

/// Writes a feature's changes as plain rows or in Debezium's envelope, and reads them back. One thread uses
/// it at a time.
class PublishedRows {
 public:
  /// The plan must outlive it.
  PublishedRows(const Plan& plan, std::size_t feature);

  /// `label` lacks only the key of its message.
  void write(const PublishedChange& change, OutputBatch::Label label, OutputBatch& out) const;
  /// `slice` is null for the watermark of all.
  void write_watermark(EventTime time, const std::string* slice, OutputBatch::Label label,
                       OutputBatch& out) const;
  /// Nothing unless `write` could have made it. `Bytes::padding` bytes past the line must be readable.
  std::optional<PublishedPlace> read(std::string_view line);

 private:
  struct KeyField {
    std::string name;  ///< As JSON.
    ColumnType::Kind kind = ColumnType::Kind::unknown;
    bool is_repeat = false;  ///< The slice is a part of the key too.
    FieldId after, before;
  };

  static std::string member_of(const KeyField& field, std::string_view text);
  std::string key_members(std::string_view key) const;
  std::string row_members(const PublishedChange& change, const std::string& key,
                          std::string_view values) const;

  const FeaturePlan& feature_;
  PublishPlan publish_;
  bool is_flat_;
  bool is_sliced_;
  std::vector<KeyField> key_;
  FieldReader fields_;
  FieldId op_, time_, repair_;
};

}  // namespace tidegate
