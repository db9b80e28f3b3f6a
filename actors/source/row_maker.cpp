#include "actors/source/row_maker.hpp"

#include <fmt/core.h>

#include "actors/source/prefetch_room.hpp"
#include "storage/history/partial_mark.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate {

RowMaker::RowMaker(const Topology& topology, std::size_t feature, FieldReader& fields)
    : feature_(feature),
      plan_(topology.plan.features[feature]),
      source_(topology.plan.sources[plan_.source]),
      layout_(topology.features[feature]),
      batch_count_(layout_.has_table_stage ? 1 : topology.options.shards),
      has_placeholders_(source_.format == Format::debezium),
      tracks_versions_(!source_.primary_key.empty() && source_.changelog != Changelog::append),
      where_(plan_.where, fields),
      key_(want_key(fields, source_.slice, plan_.key)),
      key_shape_(plan_.key, plan_.key, fields),
      primary_key_shape_(source_.primary_key, source_.primary_key, fields),
      columns_(columns_of(plan_)),
      times_(std::make_unique<TimeReader>(source_.time_rules)) {
  if (layout_.shape == HistoryShape::table)
    primary_key_ = want_key(fields, source_.slice, source_.primary_key);
  for (Column& column : columns_) {
    values_.push_back(fields.want(column.field));
    column.times = times_.get();
    column.is_event_time = column.field == source_.time && !source_.time_rules.format.empty();
    column.has_base64_decimals = source_.format == Format::debezium;
  }
  for (const std::string& name : plan_.values.value_or(std::vector<std::string>{})) {
    values_.push_back(fields.want(name));
    if (plan_.store) carried_.push_back(fields.want("values." + name));
    labels_.push_back((labels_.empty() ? "{" : ",") + json_string(name) + ":");
  }
  if (plan_.aggregates.empty() && !plan_.store) partial_ = fields.want("values.$partial");
  if (plan_.store && !plan_.values) carried_.push_back(fields.want("values"));
  for (const auto& match : layout_.matches) matches_.push_back(fields.want_all(match));
}

void RowMaker::start_chunk(std::size_t records) {
  batches_.clear();
  batches_.resize(batch_count_);
  share_ = records * 9 / 8 / batch_count_;
}

void RowMaker::add(const Record& record, const FieldReader& fields) {
  const Stamp& stamp = record.stamp;
  if (stamp.op == Op::truncate) {
    for (RowBatch& batch : batches_) batch.add({stamp});
    return;
  }
  std::string_view key;
  const bool foreign = !read_key(fields, key_, key_text_, key) || !where_.passes(fields);
  // Where rows have versions, one that is not the feature's still replaces one that was.
  if (foreign && !tracks_versions_) return;

  if (const std::string* name = foreign ? nullptr : key_shape_.find_unusable(fields))
    flaw_ = KeyShape::describe(*name);
  if (const std::string* name = primary_key_shape_.find_unusable(fields)) flaw_ = KeyShape::describe(*name);

  const std::uint64_t hash = hash_text(key);
  RowBatch& batch = batches_[shard_of(hash, batch_count_)];
  Bytes& out = batch.bytes;
  constexpr std::size_t usual_payload = 32;
  if (batch.rows.empty()) reserve_share(batch.rows, out, share_, key.size() + usual_payload);
  Row& row = batch.rows.emplace_back();
  prefetch_room(&row + 1);
  prefetch_room(out.data() + out.size());
  row.stamp = stamp;
  row.stamp.foreign = foreign;
  row.hash = hash;
  row.key = append_short(out, key);

  std::size_t begin = out.size();
  if (stamp.op == Op::put && (!foreign || has_placeholders_)) append_payload(record, fields, row.stamp, out);
  row.payload = out.since(begin);

  begin = out.size();
  if (layout_.shape == HistoryShape::multiset) {
    out.write(reinterpret_cast<const char*>(&stamp.digest), sizeof stamp.digest);
  } else if (!primary_key_.empty()) {
    append_key(out, fields, primary_key_);
  }
  row.identity = out.since(begin);

  begin = out.size();
  for (std::size_t index = 0; index < matches_.size(); ++index) {
    const std::size_t before = out.size();
    if (!append_match(out, index, fields, matches_[index])) out.truncate(before);
  }
  row.matches = out.since(begin);
}

void RowMaker::append_payload(const Record& record, const FieldReader& fields, Stamp& stamp, Bytes& out) {
  if (plan_.store) return append_carried(fields, out);
  if (!plan_.aggregates.empty()) {
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const std::string_view json = fields[values_[index]];
      if (has_placeholders_ && is_placeholder(json)) {
        append_unchanged_cell(out);
        stamp.unfilled = true;
      } else if (!append_cell(out, columns_[index], json) && !stamp.foreign) {
        note_not_a_number(columns_[index], json);
      }
    }
    return;
  }
  const std::size_t begin = out.size();
  if (plan_.values) {
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const std::string_view json = fields[values_[index]];
      append_short(out, labels_[index]);
      append_short(out, json.empty() ? "null" : json);
    }
    if (values_.empty()) out.append('{');
    out.append('}');
  } else {
    out.append(record.json);
  }
  if (!fields[partial_].empty() && out.size() > begin + 2) {
    out.truncate(begin + out[out.since(begin)].rfind('}'));
    out.append(partial_mark);
  }
  stamp.unfilled = has_placeholders_ && holds_placeholder(out[out.since(begin)]);
}

void RowMaker::note_not_a_number(const Column& column, std::string_view json) {
  std::string remedy = "mend it at its producer, or leave such records out with `where`";
  if (source_.format == Format::debezium && json.starts_with('"')) {
    remedy = fmt::format("if it is a decimal in base64, give its scale, as in `decimals = {{ {} = 2 }}`",
                         column.field);
  } else if (source_.format != Format::jsonl && json.find(',') != std::string_view::npos) {
    remedy += "; in CSV, `decimal` says how numbers are written";
  }
  flaw_ =
      fmt::format("`{}` is {}, which is not a number, so the answers of `{}` that lack it are `partial`; {}",
                  column.field, excerpt(json), plan_.name, remedy);
}

void RowMaker::append_carried(const FieldReader& fields, Bytes& out) const {
  const auto carried = [&](std::size_t index) {
    const std::string_view inside = fields[carried_[index]];
    return inside.empty() && plan_.values ? fields[values_[index]] : inside;
  };
  bool carries = false;
  for (std::size_t index = 0; index < carried_.size(); ++index) carries |= !carried(index).empty();
  if (!carries || !plan_.values) {
    out.append(carries ? carried(0) : "{}");
    return;
  }
  for (std::size_t index = 0; index < carried_.size(); ++index) {
    out.append(labels_[index]);
    out.append(carried(index).empty() ? "null" : carried(index));
  }
  out.append('}');
}

}  // namespace tidegate
