#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <algorithm>

#include "base/fast_text.hpp"
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/random_id.hpp"
#include "base/time_text.hpp"
#include "connectors/iceberg/row_statistics.hpp"
#include "connectors/iceberg/transaction.hpp"
#include "runtime/land/table_store.hpp"

namespace tidegate {
namespace {

/// What it knows of its writers is in properties beside the watermark, which outlast the expiry of snapshots.
class IcebergStore final : public TableStore {
 public:
  IcebergStore(const FinalizePlan& plan, const Environment& environment, const StopRequested& should_stop)
      : plan_(plan),
        environment_(environment),
        address_(plan.iceberg.value_or(iceberg::TableAddress{})),
        should_stop_(should_stop),
        http_(iceberg::http_options(should_stop)) {}

  StoredTable load() override {
    const iceberg::TableMetadata* found = catalog_.find();
    if (found == nullptr) return {.exists = false};
    table_ = *found;
    if (table_.version != 2)
      throw iceberg::ConfigError(
          fmt::format("{} has format-version {}, and tidegate writes only 2", address_.name, table_.version));
    change_ = {.snapshot_id = static_cast<std::int64_t>(random_id() >> 1U),
               .schema_id = table_.schema_id,
               .spec_id = table_.default_spec};
    return {.writer = record_in(writer_suffix),
            .backfill = record_in(backfill_suffix),
            .schema = table_.schema,
            .watermark = iceberg::watermark_of(table_, address_),
            .history = FinalHistory::parse(property(FinalHistory::property_suffix)),
            .missing = coverage().missing_spans()};
  }

  void create(const iceberg::Schema& schema, const ColumnType& partition_column) override {
    constexpr std::int64_t first_partition_field = 1000;
    const bool is_daily = plan_.partition == Partitioning{std::chrono::days{1}} ||
                          partition_column.kind == ColumnType::Kind::date;
    const std::string transform = is_daily ? "day" : "hour";
    catalog_.create(schema, {partition_column.field_id, transform, first_partition_field,
                             partition_column.name + '_' + transform});
    log_info("`{}`: made the table {}", plan_.name, address_.name);
  }

  std::vector<StoredFileName> files_with(TimeSpan own_times, const std::string& own_time_column) override {
    const std::int64_t id = table_.schema.columns().field(own_time_column).field_id;
    const auto bound = [&](const std::map<std::int64_t, std::string>& bounds, std::int64_t absent) {
      const auto found = bounds.find(id);
      return found == bounds.end() || found->second.size() != sizeof absent
                 ? absent
                 : tidegate::load<std::int64_t>(found->second.data());
    };
    constexpr std::int64_t nanos_per_micro = 1000;
    std::vector<StoredFileName> files;
    for (iceberg::ManifestEntry& file : iceberg::live_data_files(storage_, table_)) {
      if (bound(file.lower_bounds, INT64_MIN) <= own_times.to.nanos / nanos_per_micro &&
          bound(file.upper_bounds, INT64_MAX) >= own_times.from.nanos / nanos_per_micro - 1)
        files.push_back({std::move(file.path)});
    }
    return files;
  }

  std::string read(const std::string& path) override { return storage_.read(path, table_.config); }

  void write(const ColumnType& columns, std::span<const FileRow> rows,
             const StoredFileName& replaced) override {
    if (!replaced.path.empty()) change_.removed.insert(replaced.path);
    iceberg::RowStatistics statistics(columns, table_.specs[table_.default_spec]);
    std::map<iceberg::Partition, std::vector<const FileRow*>> by_partition;
    for (const FileRow& row : rows) by_partition[statistics.partition_of(row.bytes)].push_back(&row);
    for (const auto& [partition, own] : by_partition) {
      iceberg::ManifestEntry& file = change_.added.emplace_back();
      file.path = fmt::format("{}/{:016x}{:016x}.parquet", data_folder(), random_id(), random_id());
      file.partition = partition;
      for (const FileRow* row : own) statistics.add(row->bytes);
      statistics.describe(file);
      const std::string content = parquet_file_of(columns, own);
      file.bytes = std::ssize(content);
      storage_.write(file.path, table_.config, content);
    }
  }

  std::string path_aside(std::uint64_t replacement) const override {
    return fmt::format("{}/_REPLACED/{:016x}.parquet", data_folder(), replacement);
  }
  void keep_aside(std::uint64_t replacement, std::string_view rows) override {
    storage_.write(path_aside(replacement), table_.config, rows);
  }

  std::vector<TimeSpan> commit(const StoredTable& next, const CoverageChange& change) override {
    FolderCoverage spans = change.starts_over ? FolderCoverage(plan_.partition) : coverage();
    for (const TimeSpan& gap : change.gaps) spans.add_gap(gap);
    for (const TimeSpan& span : change.filled) spans.fill(span);
    const std::string watermark = next.watermark.finite() ? format_time(next.watermark) : "";
    set("", watermark);
    set(writer_suffix, text_of(next.writer));
    set(backfill_suffix, text_of(next.backfill));
    set(FinalHistory::property_suffix, next.history.empty() ? "" : next.history.json().dump());
    set(FolderCoverage::property_suffix, spans.missing_spans().empty() ? "" : spans.text());
    if (!watermark.empty()) change_.summary[plan_.watermark_key] = watermark;
    if (next.schema.last_column_id != table_.schema.last_column_id) change_.new_schema = next.schema;
    change_.removes_all = change.starts_over;
    commit_with_retries();
    return spans.missing_spans();
  }

 private:
  static constexpr const char* writer_suffix = ".writer";
  static constexpr const char* backfill_suffix = ".backfill";

  std::string_view property(const char* suffix) const { return table_.property(address_.property + suffix); }

  /// Only what has changed is sent, so that a node and a backfill leave each other's properties alone.
  void set(const char* suffix, const std::string& value) {
    if (value != property(suffix)) change_.properties[address_.property + suffix] = value;
  }

  static std::string text_of(const WriterRecord& record) {
    return record.id == 0 ? "" : absl::Base64Escape(std::string(packed(record).view()));
  }

  WriterRecord record_in(const char* suffix) const try {
    std::string bytes;
    if (!absl::Base64Unescape(std::string(property(suffix)), &bytes)) throw Failure("it is not base64");
    return bytes.empty() ? WriterRecord{} : unpacked<WriterRecord>(bytes);
  } catch (const Failure&) {
    throw iceberg::ConfigError(fmt::format("the property {}{} of {} is damaged; put it back",
                                           address_.property, suffix, address_.name));
  }

  FolderCoverage coverage() const {
    const std::string_view text = property(FolderCoverage::property_suffix);
    return text.empty() ? FolderCoverage(plan_.partition)
                        : FolderCoverage::parse(
                              text, "the property " + address_.property + FolderCoverage::property_suffix);
  }

  std::string data_folder() const {
    const std::string_view own = table_.property("write.data.path");
    return own.empty() ? table_.location + "/data" : iceberg::without_end_slash(std::string(own));
  }

  /// The files are kept through conflicts with other writers, so that each attempt is short.
  void commit_with_retries() {
    using namespace std::chrono_literals;
    const iceberg::TableMetadata* base = &table_;
    Deadline deadline(10s, should_stop_);
    for (Backoff backoff(5ms, 500ms);;) {
      if (!environment_.is_owner()) throw Failure("the table's task has moved to another node");
      const std::string fault = change_.try_commit(catalog_, storage_, *base);
      if (fault.empty()) return;
      log_debug("`{}`: {}; reading the table again", plan_.name, fault);
      deadline.sleep(backoff.next());
      base = &catalog_.load();
      if (change_.is_in(*base)) return;
      const auto is_as_read = [&](const auto& entry) {
        return base->property(entry.first) == table_.property(entry.first);
      };
      if (deadline.has_passed() || base->uuid != table_.uuid ||
          !std::ranges::all_of(change_.properties, is_as_read))
        throw RetriableError(fault);
    }
  }

  const FinalizePlan& plan_;
  const Environment& environment_;
  iceberg::TableAddress address_;
  StopRequested should_stop_;
  HttpClient http_;
  iceberg::Catalog catalog_{address_, http_};
  iceberg::FileIO storage_{plan_.s3, http_};
  iceberg::TableMetadata table_;  ///< As `load` found it.
  iceberg::Transaction change_;
};

}  // namespace

std::unique_ptr<TableStore> open_iceberg_store(const FinalizePlan& plan, const Environment& environment,
                                               const StopRequested& should_stop) {
  return std::make_unique<IcebergStore>(plan, environment, should_stop);
}

}  // namespace tidegate
