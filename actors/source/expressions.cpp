#include "actors/source/expressions.hpp"

#include <algorithm>

#include "actors/source/field_computer.hpp"
#include "actors/source/field_meanings.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate {
namespace {

/// Returns the number of the first item that `is_same`, and adds `make()` if there is none.
template <class Id, class Item, class IsSame, class Make>
Id find_or_add(std::vector<Item>& items, IsSame is_same, Make make) {
  const auto known = std::ranges::find_if(items, is_same);
  const auto id = static_cast<Id>(known - items.begin());
  if (known == items.end()) items.push_back(make());
  return id;
}

[[gnu::noinline]] Span join_key(RecordBatch& records, const std::vector<FieldId>& fields, std::size_t row,
                                KeyColumn::Flags& flags, Bytes& spare) {
  spare.clear();
  for (const FieldId& field : fields) {
    const Value value = records.value(field, row);
    flags.is_null |= value.is_null();
    flags.is_nested |= KeyShape::is_unusable(value, /*may_be_list=*/false);
    if (flags.is_null) continue;
    if (&field != fields.data()) spare.append(key_separator);
    append_key_text(spare, value);
  }
  ensure(records.bytes.size() < Span::max_bytes, "a batch of records has outgrown its offsets");
  return records.bytes.append(spare.view());
}

void evaluate_key(SourceBatch& batch, const std::vector<FieldId>& fields, KeyColumn& key, std::size_t begin,
                  std::size_t end) {
  RecordBatch& records = batch.records;
  const Column& only = records.column(fields.size() == 1 ? fields.front() : FieldId::none);
  const ColumnView column = only.view();
  Span* const texts = key.texts.data();
  std::uint64_t* const hashes = key.hashes.data();
  std::fill(key.flags.begin() + begin, key.flags.begin() + end, KeyColumn::Flags{});
  Bytes spare;
  for (std::size_t row = begin; row < end; ++row) {
    Span text = column.span(row);
    // Most keys stand in their record as they are.
    if (column.kinds[row] != ValueKind::text && !is_key_text(only.value(row, records.bytes))) {
      text = join_key(records, fields, row, key.flags[row], spare);
      if (key.flags[row].is_nested) batch.flags[row].may_be_flawed = true;
    }
    texts[row] = text;
    hashes[row] = hash_text(records.bytes[text]);
  }
}

bool is_any_of(const Value& value, const std::vector<std::string>& key_texts, Bytes& spare) {
  if (value.is_null()) return false;
  if (is_key_text(value)) return std::ranges::find(key_texts, value.text) != key_texts.end();
  spare.clear();
  append_key_text(spare, value);
  return std::ranges::find(key_texts, spare.view()) != key_texts.end();
}

}  // namespace

KeyId Expressions::want_key(std::vector<std::string> fields) {
  std::erase(fields, "");
  std::vector<FieldId> ids(fields.size());
  std::ranges::transform(fields, ids.begin(),
                         [&](const std::string& field) { return want_meaning(source_, field, projection_); });
  return find_or_add<KeyId>(
      keys_, [&](const std::vector<FieldId>& known) { return known == ids; },
      [&] { return std::vector(ids); });
}

FilterId Expressions::want_filter(const std::vector<Condition>& where) {
  const auto is_same = [&](const Filter& known) {
    return std::ranges::equal(*known.conditions, where, [](const Condition& one, const Condition& other) {
      return one.field == other.field && one.any_of == other.any_of;
    });
  };
  return find_or_add<FilterId>(filters_, is_same, [&] {
    Filter filter{&where};
    for (const Condition& condition : where) {
      filter.fields.push_back(projection_.want(condition.field));
      filter.meanings.push_back(want_meaning(source_, condition.field, projection_));
    }
    return filter;
  });
}

CellsId Expressions::want_cells(const RowColumn& column) {
  return find_or_add<CellsId>(
      cells_, [&](const Cells& known) { return known.column == column; },
      [&] {
        return Cells{column, projection_.want(column.field), CellRules(column, source_)};
      });
}

std::vector<FieldId> Expressions::key_fields() const {
  std::vector<FieldId> all;
  for (const std::vector<FieldId>& fields : keys_) all.insert(all.end(), fields.begin(), fields.end());
  return all;
}

const std::string* Expressions::find_excluding_flaw(const SourceBatch& batch, FilterId filter,
                                                    std::size_t row) const {
  if (filter_column(batch, filter)[row]) return nullptr;
  const auto& [conditions, fields, meanings] = filters_[static_cast<std::size_t>(filter)];
  const RecordBatch& records = batch.records;
  Bytes spare;
  for (std::size_t condition = 0; condition < fields.size(); ++condition) {
    const std::vector<std::string>& any_of = (*conditions)[condition].any_of;
    if (!records.flaws.contains({row, fields[condition]}) &&
        !is_any_of(records.value(fields[condition], row), any_of, spare) &&
        !is_any_of(records.value(meanings[condition], row), any_of, spare))
      return nullptr;
  }
  return find_flaw(records, fields, row);
}

void Expressions::evaluate(SourceBatch& batch) const {
  const std::size_t rows = batch.size();
  batch.keys.resize(keys_.size());
  for (KeyColumn& key : batch.keys)
    key = {Buffer<Span>(rows), Buffer<std::uint64_t>(rows), Buffer<KeyColumn::Flags>(rows)};
  batch.filters.resize(filters_.size());
  for (Buffer<bool>& filter : batch.filters) filter.resize(rows);
  batch.cells.resize(cells_.size());
  for (Column& cells : batch.cells) cells = Column(rows);
  evaluate_rows(batch, 0, rows);
}

void Expressions::evaluate_rows(SourceBatch& batch, std::size_t begin, std::size_t end) const {
  RecordBatch& records = batch.records;
  for (std::size_t key = 0; key < keys_.size(); ++key)
    evaluate_key(batch, keys_[key], batch.keys[key], begin, end);

  Bytes spare;
  for (std::size_t number = 0; number < filters_.size(); ++number) {
    const auto& [conditions, fields, meanings] = filters_[number];
    Buffer<bool>& passes = batch.filters[number];
    std::fill(passes.begin() + begin, passes.begin() + end, true);
    for (std::size_t condition = 0; condition < fields.size(); ++condition) {
      const std::vector<std::string>& any_of = (*conditions)[condition].any_of;
      const FieldId sent = fields[condition];
      const FieldId meant = meanings[condition];
      for (std::size_t row = begin; row < end; ++row)
        passes[row] = passes[row] && (is_any_of(records.value(sent, row), any_of, spare) ||
                                      (meant != sent && is_any_of(records.value(meant, row), any_of, spare)));
    }
  }

  const bool has_placeholders = source_.format == Format::debezium;
  for (std::size_t number = 0; number < cells_.size(); ++number) {
    const Column& values = records.column(cells_[number].field);
    Column& cells = batch.cells[number];
    const ColumnView view = values.view();
    const ColumnTarget target = cells.target();
    const bool takes_numbers = cells_[number].rules.takes_numbers();
    for (std::size_t row = begin; row < end; ++row) {
      if (const Span text = view.span(row);
          takes_numbers && view.kinds[row] == ValueKind::number && text.size <= sizeof(Word)) {
        const Word digits = right_aligned(load<Word>(records.bytes[text].data()), text.size);
        if (non_digits(digits) == 0) {
          target.set(row, ValueKind::integer, value_of_digits(digits));
          continue;
        }
      }
      const Value value = values.value(row, records.bytes);
      const Value cell = has_placeholders && is_placeholder(value)
                             ? Value{ValueKind::unchanged}
                             : cells_[number].rules.cell_of(value, spare);
      if (is_span(cell.kind) && cell.text.data() == value.text.data()) {
        cells.set(row, cell.kind, values.span(row));
      } else {
        cells.set(row, cell, records.bytes);
      }
      if (cell.kind == ValueKind::bad) batch.flags[row].may_be_flawed = true;
    }
  }
}

bool append_match(Bytes& out, std::size_t index, const SourceBatch& batch, KeyId fields, std::size_t row) {
  const KeyColumn& key = key_column(batch, fields);
  out.append(match_separator);
  if (key.flags[row].is_null) return false;
  append_integer(out, static_cast<std::int64_t>(index));
  out.append(key_separator);
  out.append(batch.text(key.texts[row]));
  return true;
}

const std::string* KeyShape::find_unusable(const RecordBatch& records, std::size_t row) const {
  for (std::size_t part = 0; part < fields_.size(); ++part) {
    if (is_unusable(records.value(fields_[part], row), is_published_)) return &(*names_)[part];
  }
  return nullptr;
}

std::string KeyShape::describe(const std::string& name) {
  return "the key `" + name + "` is an object or a list; name a field that has one value, as in `key = \"" +
         name + ".id\"`";
}

std::vector<Selection> split_by_shard(const Buffer<std::uint64_t>& hashes, SelectionView rows,
                                      std::size_t shards) {
  std::vector<Selection> split(shards);
  if (rows.size() > shards) {
    for (Selection& share : split) share.reserve(std::min(rows.size(), 2 * rows.size() / shards));
  }
  for (const std::uint32_t row : rows) split[shard_of(hashes[row], shards)].push_back(row);
  return split;
}

}  // namespace tidegate
