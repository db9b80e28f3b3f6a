#include <algorithm>

#include "base/field_reader.hpp"
#include "formats/avro/avro_schema.hpp"
#include "formats/flat/csv_rows.hpp"
#include "formats/flat/row_schema.hpp"
#include "formats/flat/row_writer.hpp"
#include "plan/pipeline_types.hpp"
#include "runtime/flat/part_log.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

/// The Avro reader takes a schema of 64 levels of JSON, and a record uses four, so ten records surely fit.
bool is_deep(const ColumnType& type, int levels = 10) {
  return levels == 0 || std::ranges::any_of(type.children, [&](const ColumnType& child) {
           return is_deep(child, levels - 1);
         });
}

void check_tree_json(const ColumnType& type) {
  if (is_deep(type)) return;
  ColumnType row = ColumnType::of(ColumnType::Kind::record);
  row.add_member("v", type);
  ColumnType read = ColumnType::of(ColumnType::Kind::record);
  read.declare_all(row.tree_json());
  require(avro_schema_of(read.settled()) == avro_schema_of(row.settled()), "a record's types read back");
}

/// Returns what did not fit.
std::string write_in_every_way(const ColumnType& type, std::string_view json) {
  ColumnType row = ColumnType::of(ColumnType::Kind::record);
  row.add_member("v", type.settled());
  Bytes written;
  std::string misfit;
  RowWriter({}).write(row.children.front(), Value::of_json(json), written, misfit);
  Bytes text;
  append_csv_row(row, written.view(), text);
  try {
    avro::Schema(avro_schema_of(row)).append_json(text, written.view());
  } catch (const BadSchema&) {
    require(is_deep(type), "only a deep type is beyond the limits of the Avro reader");
  } catch (const Undecodable&) {
    require(type.kind == ColumnType::Kind::list || type.kind == ColumnType::Kind::record,
            "the Avro reader takes each plain value");
  }
  return misfit;
}

/// The first line is the name of a type, the second a field's path, and the rest a record with the field `v`.
void fuzz_flat_value(std::string_view input) {
  const std::optional<ColumnType> declared = ColumnType::parse(take_part(input));
  const std::string_view path = take_part(input).substr(0, 100);
  if (declared) require(ColumnType::parse(declared->spelling()).has_value(), "a type's spelling reads back");
  const Bytes record(input);
  FieldReader fields(FieldReader::Origin::outside);
  const FieldId value = fields.want("v");
  if (fields.read(record.view()) != nullptr) return;
  ColumnType found;
  widen_to_hold(found, fields[value]);
  require(write_in_every_way(found, fields[value]).empty(), "a value fits the type that is found for it");
  found.field(path);
  check_tree_json(found);
  if (!declared) return;
  write_in_every_way(*declared, fields[value]);
  found.declare(path, *declared, ColumnType(found));
  write_in_every_way(found, fields[value]);
}

void fuzz_part_log(std::string_view input) {
  check_rewriting(input, [](std::string_view line) {
    const std::optional<PartEntry> entry = PartEntry::parse(line);
    if (!entry) throw Failure("it is no line of the log");
    return entry->line();
  });
}

}  // namespace

std::vector<Target> flat_targets() {
  return {{"flat_value", fuzz_flat_value}, {"part_log", fuzz_part_log}};
}

}  // namespace tidegate::fuzz
