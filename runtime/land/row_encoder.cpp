#include "runtime/land/row_encoder.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "connectors/iceberg/table_metadata.hpp"
#include "messages/outputs.hpp"
#include "plan/pipeline_types.hpp"

namespace tidegate {
namespace {

/// By the kind of a row. A truncate is no change of one row, and has Debezium's letter.
constexpr std::array<std::string_view, 5> landed_ops{"+I", "-U", "+U", "-D", "T"};

std::size_t role_of_column(std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(landed_column::names, name) -
                                  landed_column::names.begin());
}

/// Whether the type has a member for each that the value has, at any depth.
bool has_all_members(const ColumnType& type, std::string_view json) {
  bool has_all = true;
  if (type.kind == ColumnType::Kind::list)
    for_each_element(
        json, [&](std::string_view element) { has_all &= has_all_members(type.children.front(), element); });
  if (type.kind != ColumnType::Kind::record) return has_all;
  for_each_member(json, [&](std::string_view name, std::string_view value) {
    const ColumnType* member = type.find_member(unquote(name));
    has_all &= member == nullptr ? value == "null" : has_all_members(*member, value);
  });
  return has_all;
}

}  // namespace

TableRowEncoder::TableRowEncoder(const Plan& plan, const FinalizePlan& table)
    : table_(table), writer_(plan.sources[sources_behind(plan, table).front()].time_rules) {
  own_time_column_ = table.land                                             ? "_time"
                     : tumble_of(plan, table.output.value_or(0)) != nullptr ? "window_start"
                                                                            : "time";
  time_column_ = table.column;
  if (table.output && table.is_parquet) {
    lines_.emplace(plan, *table.output);
    known_ = flat_table_of(plan, *table.output)->row;
    time_column_ = lines_->column_at(table.column);
  } else if (table.land && plan.flat && plan.flat->landed.contains(*table.land)) {
    known_.add_new_members(plan.flat->landed.at(*table.land).record);
  }
  if (time_column_.empty()) time_column_ = own_time_column_;
}

ColumnType TableRowEncoder::wanted(const ColumnType& stated, bool with_rescued) const {
  using Kind = ColumnType::Kind;
  ColumnType record = known_;
  record.add_new_members(stated);
  record.add_new_members(seen_);
  std::erase_if(record.children, [&](const ColumnType& member) {
    return table_.land && role_of_column(member.name) < landed_column::names.size();
  });
  // A table is partitioned by a time, however the records spell it.
  if (const Kind kind = record.field(time_column_).kind;
      time_column_ != own_time_column_ && kind != Kind::timestamp && kind != Kind::date)
    record.declare(time_column_, ColumnType::timestamp("UTC"), {});
  if (table_.land) {
    record.add_member("_op", ColumnType::of(Kind::varchar));
    record.add_member("_time", ColumnType::timestamp("UTC"));
    record.add_member("_partition", ColumnType::of(Kind::bigint));
    record.add_member("_position", ColumnType::of(Kind::bigint));
  }
  if (with_rescued) record.add_member("_rescued", ColumnType::of(Kind::varchar));
  return record;
}

TableRowEncoder::Encoded TableRowEncoder::encode(std::span<const TableRow> rows, const ColumnType& stated,
                                                 iceberg::Schema& schema) {
  Encoded out;
  if (!table_.is_parquet) {
    encode_all(rows, out);
    return out;
  }
  // Nearly always the first attempt finds that the columns will do.
  seen_ = ColumnType::of(ColumnType::Kind::record);
  for (bool has_looked = false, with_rescued = false;; has_looked = true) {
    iceberg::Schema grown = schema;
    grown.extend(wanted(stated, with_rescued));
    out = {grown.columns()};
    use(out.columns);
    encode_all(rows, out);
    if (!has_looked && !seen_.children.empty()) continue;
    if (out.rescued_rows == 0 || out.columns.field("_rescued").kind == ColumnType::Kind::varchar) {
      schema = std::move(grown);
      return out;
    }
    if (std::exchange(with_rescued, true))
      throw iceberg::ConfigError("the column `_rescued` must be a string");
  }
}

void TableRowEncoder::encode_all(std::span<const TableRow> rows, Encoded& out) {
  // Growing would copy them, into pages that the kernel has to clear first.
  std::size_t text_bytes = 0;
  for (const TableRow& row : rows) text_bytes += row.text.size();
  out.bytes.room(text_bytes);
  std::vector<std::size_t> ends;
  ends.reserve(rows.size());
  for (const TableRow& row : rows) {
    rescued_.clear();
    table_.is_parquet ? write_typed(row, out) : write_line(row, out);
    ends.push_back(out.bytes.size());
    if (!rescued_.empty() && out.rescued_rows++ == 0) out.first_rescued = fmt::format("{:.200}", rescued_);
  }
  out.rows.reserve(rows.size());
  for (std::size_t index = 0, begin = 0; index < rows.size(); begin = ends[index++])
    out.rows.push_back(
        {rows[index].time, rows[index].own_time, out.bytes.view().substr(begin, ends[index] - begin)});
}

void TableRowEncoder::rescue(std::string_view quoted_name, std::string_view json) {
  if (!rescued_.empty()) rescued_.pop_back();
  rescued_.append(rescued_.empty() ? "{" : ",").append(quoted_name).append(":").append(json).push_back('}');
}

void TableRowEncoder::write_line(const TableRow& row, Encoded& encoded) {
  Bytes& out = encoded.bytes;
  if (!row.is_record()) {
    out.append(row.text);
    return out.append('\n');
  }
  const std::string_view inside = row.text.substr(0, row.text.rfind('}')).substr(row.text.find('{') + 1);
  out.append('{');
  if (inside.find("\"_") != std::string_view::npos) {
    for_each_member(row.text, [&](std::string_view name, std::string_view value) {
      if (role_of_column(scalar_text(name)) < landed_column::names.size()) return rescue(name, value);
      out.append(fmt::format("{}:{},", name, value));
    });
  } else if (inside.find('"') != std::string_view::npos) {
    out.append(inside);
    out.append(',');
  }
  out.append(R"("_op":")");
  out.append(landed_ops[static_cast<std::size_t>(row.kind)]);
  out.append(R"(","_time":")");
  out.commit(write_time(out.room(max_time_length), row.own_time));
  out.append(R"(","_partition":)");
  row.origin.empty() ? static_cast<void>(out.append("null")) : append_integer(out, row.partition);
  out.append(R"(,"_position":)");
  row.origin.empty() ? static_cast<void>(out.append("null")) : append_integer(out, row.position);
  if (!rescued_.empty()) out.append(R"(,"_rescued":)" + json_string(rescued_));
  out.append("}\n");
}

void TableRowEncoder::use(const ColumnType& columns) {
  slots_.clear();
  slot_of_name_.clear();
  members_ = {};
  for (const ColumnType& column : columns.children) {
    slot_of_name_[column.name] = slots_.size();
    slots_.push_back({json_string(column.name), role_of_column(column.name)});
  }
}

bool TableRowEncoder::pick_known_members(std::string_view record, const ColumnType& columns) {
  if (!members_.scan(record)) {
    if (!members_.learn(record)) return false;
    slots_of_members_.clear();
    for_each_member(record, [&](std::string_view name, std::string_view /*value*/) {
      const auto found = slot_of_name_.find(unquote(name));
      if (found != slot_of_name_.end() && slots_[found->second].role >= landed_column::names.size() &&
          columns.children[found->second].kind < ColumnType::Kind::list)
        slots_of_members_.push_back(found->second);
    });
    if (slots_of_members_.size() < members_.values().size()) slots_of_members_.clear();
    return false;
  }
  if (slots_of_members_.empty()) return false;
  for (Slot& slot : slots_) slot.value = {};
  for (std::size_t member = 0; member < slots_of_members_.size(); ++member)
    slots_[slots_of_members_[member]].value = members_.values()[member];
  return true;
}

void TableRowEncoder::pick_members(std::string_view object, bool is_record, const ColumnType& columns) {
  for (Slot& slot : slots_) slot.value = {};
  const auto note_new = [&](std::string_view name, std::string_view value) {
    // Any more would be a map whose keys are data.
    constexpr std::size_t most_columns = 2000;
    ColumnType type;
    widen_to_hold(type, value);
    if (slots_.size() + seen_.children.size() < most_columns)
      seen_.add_member(unquote(name), std::move(type));
    rescue(name, value);
  };
  std::size_t next = 0;
  for_each_member(object, [&](std::string_view name, std::string_view value) {
    if (next >= slots_.size() || slots_[next].quoted_name != name) {
      const auto found = slot_of_name_.find(unquote(name));
      if (found == slot_of_name_.end()) return value == "null" ? void() : note_new(name, value);
      next = found->second;
    }
    if (is_record && slots_[next].role < landed_column::names.size()) return rescue(name, value);
    if (columns.children[next].kind >= ColumnType::Kind::list &&
        !has_all_members(columns.children[next], value))
      note_new(name, value);
    slots_[next++].value = value;
  });
}

void TableRowEncoder::write_typed(const TableRow& row, Encoded& encoded) {
  const bool is_line = !row.is_record() && row.kind != TableRow::Kind::stored && lines_;
  if (!row.is_record() || !pick_known_members(row.text, encoded.columns))
    pick_members(is_line ? lines_->object_of(row.text) : row.text, row.is_record(), encoded.columns);
  Bytes& out = encoded.bytes;
  const std::size_t begin = out.size();
  // A row with a misfit is written again, since `_rescued` may come before that column.
  for (bool is_first = true, has_misfit = false; is_first || std::exchange(has_misfit, false);
       is_first = false) {
    out.truncate(begin);
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      const Slot& slot = slots_[index];
      const ColumnType& column = encoded.columns.children[index];
      Value value = Value::of_json(slot.value);
      if (slot.role == landed_column::rescued && !rescued_.empty() &&
          column.kind == ColumnType::Kind::varchar) {
        RowWriter::write_text(
            value.is_null() ? rescued_ : fmt::format(R"({{"_rescued":{},{})", slot.value, rescued_.substr(1)),
            out);
        continue;
      }
      if (row.is_record() && slot.role == landed_column::time) {
        if (column.kind != ColumnType::Kind::timestamp)
          throw iceberg::ConfigError("the column `_time` must be a timestamp");
        RowWriter::write_time(column, row.own_time, out);
        continue;
      }
      if (row.is_record() && slot.role == landed_column::op)
        value = Value::of_text(ValueKind::text, landed_ops[static_cast<std::size_t>(row.kind)]);
      if (row.is_record() && !row.origin.empty() && slot.role == landed_column::partition)
        value = Value::of_integer(row.partition);
      if (row.is_record() && !row.origin.empty() && slot.role == landed_column::position)
        value = Value::of_integer(row.position);
      std::string misfit;
      writer_.write(column, value, out, misfit);
      if (misfit.empty() || !is_first) continue;
      rescue(slot.quoted_name, value.json());
      has_misfit = true;
    }
  }
}

}  // namespace tidegate
