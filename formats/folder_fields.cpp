#include "formats/folder_fields.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "base/percent_escapes.hpp"
#include "formats/record_decoder.hpp"

namespace tidegate {
namespace {

/// Only a plain integer is a number, so that a code such as `007` or `12e3` stays as it is written.
std::string folder_value_as_json(const std::string& text) {
  if (text == "__HIVE_DEFAULT_PARTITION__") return "null";
  const bool is_integer = is_json_number(text) && text.find_first_of(".eE") == std::string::npos;
  if (is_integer || text == "true" || text == "false") return text;
  return json_string(text);
}

std::string as_member(const FolderField& field) {
  return ',' + json_string(field.name) + ':' + field.json;
}

/// Appends a JSON object with more members, each of which starts with a comma.
void append_extended(Bytes& out, std::string_view object, std::string_view members) {
  object = object.substr(0, object.rfind('}'));
  const bool is_empty = object[object.find_last_not_of(" \t\r\n")] == '{';
  out.append(object);
  out.append(members.substr(is_empty && !members.empty() ? 1 : 0));
  out.append('}');
}

std::string with_lacking_fields(std::string_view object, const std::vector<FolderField>& fields) {
  FieldReader reader;
  std::vector<FieldId> ids;
  ids.reserve(fields.size());
  for (const FolderField& field : fields) ids.push_back(reader.want(field.name));
  const Bytes padded(object);
  if (reader.read(padded.view()) != nullptr) return std::string(object);
  std::string members;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    if (reader[ids[field]].empty()) members += as_member(fields[field]);
  }
  Bytes out;
  append_extended(out, object, members);
  return std::string(out.view());
}

class FolderFieldsDecoder final : public FormatDecoder {
 public:
  FolderFieldsDecoder(const SourcePlan& source, const Projection& projection)
      : source_(source), projection_(projection) {}

  RecordBatch decode(Chunk chunk) override {
    const auto format = std::static_pointer_cast<const FolderFormat>(chunk.format);
    chunk.format = format->inner;
    std::vector<std::string> names(format->fields.size());
    std::ranges::transform(format->fields, names.begin(), &FolderField::name);
    Inner& inner = inner_.try_emplace(names, source_, projection_, names).first->second;
    RecordBatch batch = inner.decoder.decode(std::move(chunk));

    std::vector<Addition> additions;
    additions.reserve(names.size());
    for (std::size_t field = 0; field < names.size(); ++field)
      additions.push_back(prepare(format->fields[field], inner.fields[field], batch));
    add_to_rows(additions, batch);
    batch.columns.resize(projection_.fields().size());
    if (!projection_.wants_events) {
      batch.write_event = [format, own = std::move(batch.write_event)](std::string_view record) {
        return with_lacking_fields(own ? own(record) : std::string(record), format->fields);
      };
    }
    return batch;
  }

 private:
  /// Also reads the records' own fields of the folders' names, since those go first.
  struct Inner {
    Inner(const SourcePlan& source, Projection wanted, const std::vector<std::string>& names)
        : projection(std::move(wanted)), fields(projection.want_all(names)), decoder(source, projection) {}

    Projection projection;
    std::vector<FieldId> fields;
    RecordDecoder decoder;
  };

  struct Addition {
    Column* column = nullptr;
    ValueKind kind = ValueKind::null;
    Span text;
    std::string member;
    std::uint64_t digest = 0;
  };

  Addition prepare(const FolderField& field, FieldId id, RecordBatch& batch) const {
    const Value value = Value::of_json(field.json);
    Addition addition{&batch.columns[static_cast<std::size_t>(id)], value.kind,
                      batch.bytes.append(value.text), as_member(field)};
    if (projection_.digest_without && !value.is_null() &&
        std::ranges::count(*projection_.digest_without, field.name) == 0) {
      Bytes digested(field.name + key_separator);
      append_key_text(digested, value);
      addition.digest = hash_text(digested.view());
    }
    return addition;
  }

  void add_to_rows(const std::vector<Addition>& additions, RecordBatch& batch) const {
    Bytes events;
    Bytes members;
    for (std::size_t row = 0; row < batch.size(); ++row) {
      Frame& frame = batch.frames[row];
      const bool has_no_row = frame.change == ChangeKind::heartbeat || frame.change == ChangeKind::truncate;
      if (frame.reject_reason.size != 0 || has_no_row) continue;
      members.clear();
      for (const Addition& addition : additions) {
        if (addition.column->kind(row) != ValueKind::null) continue;
        addition.column->set(row, addition.kind, addition.text);
        if (!batch.digests.empty()) batch.digests[row] += addition.digest;
        members.append(addition.member);
      }
      if (!projection_.wants_events || members.empty()) continue;
      const std::size_t begin = batch.bytes.size() + events.size();
      ensure(begin < Span::max_bytes, "a batch of records has outgrown its offsets");
      append_extended(events, batch.event(row), members.view());
      frame.text = Span::between(begin, batch.bytes.size() + events.size());
    }
    batch.bytes.append(events.view());
  }

  const SourcePlan& source_;
  const Projection& projection_;
  std::map<std::vector<std::string>, Inner> inner_;  ///< By the names of the folders' fields.
};

}  // namespace

std::vector<FolderField> parse_folder_fields(std::string_view path) {
  std::vector<std::string> folders = absl::StrSplit(std::string(path), '/');
  folders.pop_back();
  std::vector<FolderField> fields;
  for (const std::string_view folder : folders) {
    const std::size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    std::string name = without_percent_escapes(folder.substr(0, equals));
    // Such names are tidegate's own, and a folder must not make watermarks of its records.
    if (name.starts_with('$')) continue;
    std::erase_if(fields, [&](const FolderField& outer) { return outer.name == name; });
    fields.push_back(
        {std::move(name), folder_value_as_json(without_percent_escapes(folder.substr(equals + 1)))});
  }
  return fields;
}

bool has_folder_fields(const Chunk& chunk) {
  return dynamic_cast<const FolderFormat*>(chunk.format.get()) != nullptr;
}

std::unique_ptr<FormatDecoder> make_folder_fields_decoder(const SourcePlan& source,
                                                          const Projection& projection) {
  return std::make_unique<FolderFieldsDecoder>(source, projection);
}

}  // namespace tidegate
