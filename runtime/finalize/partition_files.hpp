#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/pack.hpp"
#include "connectors/output/disk.hpp"
#include "plan/partitioning.hpp"

namespace tidegate {

/// The data files of a partitioned output, one in each partition. Only a few are open at a time.
///
/// Recovery must find every line written after a checkpoint without looking into every partition. So a
/// checkpoint holds the sizes of the partitions in use, and any other partition is recorded in the folder's
/// `_JOURNAL`, with its size, before it is written to. One thread may use this class at a time.
class PartitionFiles {
 public:
  /// The sizes of the journal and of the data files in use, at a checkpoint.
  struct SavedSizes {
    std::string folder;
    Partitioning partition;
    std::uint64_t journal_size = 0;
    std::map<EventTime, std::uint64_t> sizes;

    void pack(Packer& out) const;
    static SavedSizes unpack(Unpacker& in);
  };
  /// Must read a file's lines from an offset on, and cut off a torn last line.
  using RecoveryVisitor = std::function<void(OutputFile& file, const std::string& path, std::uint64_t from)>;

  static constexpr std::size_t max_open_files = 32;

  /// Reads the journal, and writes nothing. The disk must outlive this object. Without `durable`, nothing is
  /// synced just for the sake of recovery.
  PartitionFiles(Disk& disk, std::string folder, Partitioning partition, bool durable);

  std::string path_of(EventTime partition) const;
  bool is_parquet() const { return is_parquet_; }
  /// Sets the format of a folder that has no partitions.
  void set_parquet(bool is_parquet);
  /// Partitions before this one are final, and so may be deleted.
  void set_final_before(EventTime partition) { final_before_ = partition; }
  EventTime final_before() const { return final_before_; }

  /// Whether this folder's journal is the one that `saved` describes, even if the folder has been moved.
  bool continues(const SavedSizes& saved) const;
  /// The partitions that have lost lines since `saved`, except final ones that were deleted entirely.
  std::vector<EventTime> find_lost(const SavedSizes& saved) const;
  /// The open partitions that have grown since `saved` although no later run has written to them. `saved`
  /// must come from a clean stop.
  std::vector<EventTime> find_grown(const SavedSizes& saved) const;
  /// Visits the files that may have grown since `saved`, oldest partition first, and keeps them in use. It
  /// does not visit files that were lost or rewritten.
  void recover(const SavedSizes& saved, const RecoveryVisitor& visit);

  /// The partitions that have a data file.
  std::set<EventTime> all() const;
  /// The partitions that had a data file once, and have none now.
  std::vector<EventTime> missing() const;
  /// Removes the data files, and then the journal.
  void remove_all();
  /// Whether the partition had lines that have been deleted.
  bool is_deleted(EventTime partition) const;
  /// Whether a backfill has written to the partition, so that no checkpoint's size describes its lines.
  bool is_rewritten(EventTime partition) const { return rewritten_.contains(partition); }

  /// From now on, each partition that is written to counts as rewritten.
  void start_backfill() { is_backfill_ = true; }
  /// Replaces all of a partition's lines at once.
  void rewrite(EventTime partition, std::string_view lines);
  /// Throws a Failure if the partition is not final, and its file has been deleted or changed.
  void write(EventTime partition, std::string_view lines);
  void sync(EventTime partition);

  /// The state of the files at a checkpoint's cut, which `make_durable` and the markers then work from.
  struct Cut {
    SavedSizes saved;
    std::vector<std::string> unsynced;  ///< The paths of the files that were written since the last cut.
    std::vector<EventTime> deleted;     ///< Partitions that were written to again after they were deleted.
    EventTime final_before;
    std::vector<EventTime> grown;  ///< Open partitions that something else has added to.
  };
  /// Final partitions go out of use, unless they were written since the last cut.
  Cut cut();
  /// Syncs a cut's lines, and throws a Failure if those of an open partition are gone. Any thread may call
  /// it.
  void make_durable(const Cut& cut) const;

 private:
  struct InUse {
    std::uint64_t size = 0;
    bool written = true;
    bool is_journaled = false;  ///< This run has recorded the partition in the journal.
    std::uint64_t last_use = 0;
    std::unique_ptr<OutputFile> file;
  };
  /// What the journal's entries say.
  struct Entries {
    std::map<EventTime, std::uint64_t> sizes;  ///< The offset from which each file may have grown.
    std::set<EventTime> deleted;
    std::set<EventTime> rewritten;
    std::set<EventTime> journaled;
    std::set<EventTime> unrepaired;  ///< Deleted, and not rewritten since. A backfill records its own gaps.
  };

  OutputFile& journal();
  void append_to_journal(EventTime partition, std::uint64_t size, std::string_view remark);
  /// Starts from the sizes in `saved`, and applies the entries that were written after it.
  Entries read_journal(const SavedSizes& saved) const;
  bool has_at_least(const std::string& path, std::uint64_t size) const;
  bool exceeds(EventTime partition, std::uint64_t size) const;
  [[noreturn]] void fail_for_loss(const std::string& path) const;
  void close(EventTime partition);
  void remove_parquet(EventTime partition);
  InUse& open(EventTime partition);

  Disk& disk_;
  std::string folder_;
  std::string journal_path_;
  Partitioning partition_;
  bool durable_;
  bool is_parquet_;
  bool is_backfill_ = false;
  EventTime final_before_;
  std::unique_ptr<OutputFile> journal_;
  std::set<EventTime> journaled_;
  std::set<EventTime> deleted_;
  std::set<EventTime> rewritten_;
  std::vector<EventTime> newly_deleted_;
  std::map<EventTime, InUse> in_use_;
  std::vector<EventTime> open_;
  std::uint64_t uses_ = 0;
};

}  // namespace tidegate
