#include "connectors/iceberg/transaction.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/clock.hpp"
#include "base/random_id.hpp"
#include "base/retry.hpp"

namespace tidegate::iceberg {
namespace {

using EntryStatus = ManifestEntry::Status;

std::vector<ManifestFile> manifests_of(FileIO& storage, const TableMetadata& table) {
  if (table.current() == nullptr) return {};
  const std::string& list = table.current()->manifest_list;
  std::vector<ManifestFile> manifests = read_manifest_list(storage.read(list, table.config), list);
  // One that has only deleted entries belongs to the snapshot that wrote it.
  std::erase_if(manifests,
                [](const ManifestFile& one) { return one.files[0] + one.files[1] == 0 && one.files[2] > 0; });
  return manifests;
}

std::vector<ManifestEntry> live_entries(FileIO& storage, const TableMetadata& table,
                                        const ManifestFile& manifest) {
  if (manifest.content != 0)
    throw ConfigError(
        "the table has delete files, so tidegate cannot rewrite its rows; compact it, and rewrite its "
        "manifests");
  std::vector<ManifestEntry> entries = read_manifest(storage.read(manifest.path, table.config), manifest);
  std::erase_if(entries, [](const ManifestEntry& entry) { return entry.status == EntryStatus::deleted; });
  return entries;
}

/// Writes the files of one attempt's snapshot.
class SnapshotWriter {
 public:
  SnapshotWriter(const Transaction& change, FileIO& storage, const TableMetadata& table, const Schema& schema)
      : change_(change),
        storage_(storage),
        table_(table),
        schema_(schema),
        snapshot_{.id = change.snapshot_id,
                  .parent = table.current_id,
                  .sequence = table.last_sequence + 1,
                  .summary = change.summary} {}

  Json write() {
    if (!change_.added.empty()) add_manifest(change_.added, change_.spec_id);
    for (const ManifestFile& manifest : manifests_of(storage_, table_)) carry_over(manifest);
    if (!change_.removes_all && deleted_.files != std::ssize(change_.removed))
      throw RetriableError("another writer has replaced a file that was being rewritten");
    summarize();
    const std::string list = path_for(fmt::format("snap-{}-1-", snapshot_.id), "");
    storage_.write(list, table_.config, write_manifest_list(manifests_, snapshot_));
    // A catalog refuses a snapshot that is much older than its parent.
    const std::int64_t nanos = std::max(WallClock::system_date().nanos,
                                        table_.current() == nullptr ? 0 : table_.current()->committed.nanos);
    Json json = Json::object({{"snapshot-id", snapshot_.id},
                              {"sequence-number", snapshot_.sequence},
                              {"timestamp-ms", nanos / 1'000'000},
                              {"manifest-list", list},
                              {"summary", Json::object_of(snapshot_.summary)},
                              {"schema-id", schema_.json["schema-id"]}});
    return snapshot_.parent ? json.add("parent-snapshot-id", *snapshot_.parent) : json;
  }

 private:
  struct Totals {
    void add(const ManifestEntry& entry) { *this = {files + 1, rows + entry.rows, bytes + entry.bytes}; }
    std::int64_t files = 0, rows = 0, bytes = 0;
  };

  /// Some stores take only the names that Iceberg's own library gives, which have a UUID.
  std::string path_for(std::string_view start, std::string_view end) const {
    const std::string_view own = table_.property("write.metadata.path");
    std::string uuid = fmt::format("{:016x}{:016x}", random_id(), random_id());
    for (const std::size_t place : {8, 13, 18, 23}) uuid.insert(place, "-");
    return fmt::format("{}/{}{}{}.avro",
                       own.empty() ? table_.location + "/metadata" : without_end_slash(std::string(own)),
                       start, uuid, end);
  }

  void add_manifest(std::vector<ManifestEntry> entries, std::int64_t spec_id) {
    const auto spec = table_.specs.find(spec_id);
    if (spec == table_.specs.end())
      throw Failure("a manifest is of a partition spec that the table does not have");
    for (ManifestEntry& entry : entries) {
      if (entry.status != EntryStatus::existing) entry.snapshot_id = snapshot_.id;
    }
    ManifestFile& manifest = manifests_.emplace_back(ManifestFile{.path = path_for("", "-m0"),
                                                                  .spec_id = spec_id,
                                                                  .sequence = snapshot_.sequence,
                                                                  .snapshot_id = snapshot_.id});
    storage_.write(manifest.path, table_.config, write_manifest(entries, schema_, spec->second, manifest));
  }

  void carry_over(const ManifestFile& manifest) {
    const bool is_read = change_.removes_all ? manifest.content == 0 : !change_.removed.empty();
    std::vector<ManifestEntry> entries =
        is_read ? live_entries(storage_, table_, manifest) : std::vector<ManifestEntry>();
    const std::int64_t before = deleted_.files;
    for (ManifestEntry& entry : entries) {
      entry.status = change_.removes_all || change_.removed.contains(entry.path) ? EntryStatus::deleted
                                                                                 : EntryStatus::existing;
      if (entry.status == EntryStatus::deleted) deleted_.add(entry);
    }
    deleted_.files == before ? manifests_.push_back(manifest)
                             : add_manifest(std::move(entries), manifest.spec_id);
  }

  void summarize() {
    Totals added;
    for (const ManifestEntry& entry : change_.added) added.add(entry);
    Properties& summary = snapshot_.summary;
    summary["operation"] = deleted_.files == 0 ? "append" : added.files == 0 ? "delete" : "overwrite";
    const auto count = [&](const std::string& noun, const char* verb, std::int64_t more, std::int64_t fewer) {
      if (more > 0) summary["added-" + noun] = std::to_string(more);
      if (fewer > 0) summary[verb + noun] = std::to_string(fewer);
      const auto before =
          table_.current() == nullptr
              ? 0
              : Json::parse(table_.current()->summary_of("total-" + noun)).value_or(Json()).integer();
      if (before) summary["total-" + noun] = std::to_string(*before + more - fewer);
    };
    count("data-files", "deleted-", added.files, deleted_.files);
    count("records", "deleted-", added.rows, deleted_.rows);
    count("files-size", "removed-", added.bytes, deleted_.bytes);
    for (const char* noun : {"delete-files", "position-deletes", "equality-deletes"}) count(noun, "", 0, 0);
  }

  const Transaction& change_;
  FileIO& storage_;
  const TableMetadata& table_;
  const Schema& schema_;
  Snapshot snapshot_;
  std::vector<ManifestFile> manifests_;
  Totals deleted_;
};

}  // namespace

std::vector<ManifestEntry> live_data_files(FileIO& storage, const TableMetadata& table) {
  std::vector<ManifestEntry> files;
  for (const ManifestFile& manifest : manifests_of(storage, table))
    std::ranges::move(live_entries(storage, table, manifest), std::back_inserter(files));
  return files;
}

bool Transaction::is_in(const TableMetadata& table) const {
  if (changes_files()) return table.find(snapshot_id) != nullptr;
  return std::ranges::all_of(properties,
                             [&](const auto& entry) { return table.property(entry.first) == entry.second; });
}

std::string Transaction::try_commit(Catalog& catalog, FileIO& storage, const TableMetadata& table) const {
  if (table.schema_id != schema_id || table.default_spec != spec_id)
    throw RetriableError("another writer has changed the table's columns or partitions");
  Json requirements = Json::array();
  Json updates = Json::array();
  const auto require = [&](const char* type, const char* name, Json value) {
    requirements.push_back(Json::object({{"type", type}, {name, std::move(value)}}));
  };
  require("assert-table-uuid", "uuid", table.uuid);
  requirements.push_back(
      Json::object({{"type", "assert-ref-snapshot-id"}, {"ref", "main"}, {"snapshot-id", table.current_id}}));
  Schema schema = table.schema;
  if (new_schema) {
    schema = {Json::object({{"schema-id", table.last_schema_id + 1}}), new_schema->last_column_id};
    for (const auto& [name, value] : new_schema->json.members()) {
      if (name != "schema-id") schema.json.add(name, value);
    }
    require("assert-current-schema-id", "current-schema-id", schema_id);
    require("assert-last-assigned-field-id", "last-assigned-field-id", table.schema.last_column_id);
    updates.push_back(Json::object(
        {{"action", "add-schema"}, {"schema", schema.json}, {"last-column-id", schema.last_column_id}}));
    updates.push_back(Json::object({{"action", "set-current-schema"}, {"schema-id", -1}}));
  }
  if (changes_files()) {
    updates.push_back(Json::object(
        {{"action", "add-snapshot"}, {"snapshot", SnapshotWriter(*this, storage, table, schema).write()}}));
    updates.push_back(Json::object({{"action", "set-snapshot-ref"},
                                    {"ref-name", "main"},
                                    {"type", "branch"},
                                    {"snapshot-id", snapshot_id}}));
  }
  Properties set = properties;
  Json unset = Json::array();
  for (const auto& [name, value] : properties) {
    if (value.empty() && !table.property(name).empty()) unset.push_back(name);
    if (value.empty()) set.erase(name);
  }
  if (!set.empty())
    updates.push_back(Json::object({{"action", "set-properties"}, {"updates", Json::object_of(set)}}));
  if (!unset.items().empty())
    updates.push_back(Json::object({{"action", "remove-properties"}, {"removals", unset}}));
  return updates.items().empty() ? "" : catalog.commit("commit to", requirements, updates);
}

}  // namespace tidegate::iceberg
