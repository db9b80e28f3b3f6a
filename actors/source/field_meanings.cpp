#include "actors/source/field_meanings.hpp"

#include <algorithm>

#include "formats/debezium_meanings.hpp"

namespace tidegate {

FieldId want_meaning(const SourcePlan& source, const std::string& path, Projection& projection) {
  const FieldId sent = projection.want(path);
  if (source.format != Format::debezium || path.empty()) return sent;
  return projection.want(std::string(debezium::meaning_path) + path, /*in_envelope=*/true);
}

void fill_meanings(const Projection& projection, RecordBatch& records) {
  const std::vector<Projection::Field>& fields = projection.fields();
  for (std::size_t column = 1; column < fields.size(); ++column) {
    if (!fields[column].in_envelope || !fields[column].path.starts_with(debezium::meaning_path)) continue;
    const auto field = std::ranges::find(
        fields, Projection::Field{fields[column].path.substr(debezium::meaning_path.size())});
    if (field == fields.end()) continue;
    Column& meant = records.columns[column];
    Column& sent = records.columns[static_cast<std::size_t>(field - fields.begin())];
    for (std::size_t row = 0; row < records.size(); ++row) {
      if (meant.kind(row) != ValueKind::null) {
        if (sent.kind(row) == ValueKind::null) sent.set(row, meant.kind(row), meant.bits(row));
      } else if (sent.kind(row) != ValueKind::null) {
        meant.set(row, sent.kind(row), sent.bits(row));
      }
    }
  }
}

}  // namespace tidegate
