#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "messages/pack.hpp"
#include "runtime/outputs/disk.hpp"

namespace tidegate {

/// The data files of a partitioned output, one in each partition, of which only a few are open.
///
/// Recovery must find every line written after a checkpoint without looking into every partition. So a
/// checkpoint holds the sizes of the partitions in use, and any other is entered in the folder's journal,
/// with its size, before it is written to. One thread uses it at a time.
class PartitionFiles {
 public:
  /// Where the files stood at a checkpoint.
  struct Mark {
    std::string folder;
    Duration partition{0};
    std::uint64_t journal_size = 0;
    std::map<EventTime, std::uint64_t> sizes;

    void pack(Packer& out) const;
    static Mark unpack(Unpacker& in);
  };
  /// Takes the lines of a file from an offset on, and cuts off what is not whole.
  using Recover = std::function<void(OutputFile& file, const std::string& path, std::uint64_t from)>;

  static constexpr std::size_t most_open = 32;

  /// The disk must outlive it. Without `durable`, nothing is synced for the sake of recovery.
  PartitionFiles(Disk& disk, std::string folder, Duration partition, bool durable);

  /// Whether the folder is the one that `mark` was taken of, here or elsewhere.
  bool continues(const Mark& mark) const;
  /// Visits the files that may have grown since `mark`, oldest partition first, and keeps them in use.
  /// Returns the path of one that has lost lines, if there is any.
  std::string recover(const Mark& mark, const Recover& visit);

  /// Every partition that the journal names.
  std::set<EventTime> all() const;
  /// Removes their files, and then the journal.
  void remove_all();

  void write(EventTime partition, std::string_view lines);
  void sync(EventTime partition);

  struct Cut {
    Mark mark;
    std::vector<std::string> unsynced;  ///< Paths.
  };
  /// Partitions before `final_before` go out of use, unless they were written since the last cut.
  Cut cut(EventTime final_before);

 private:
  struct InUse {
    std::uint64_t size = 0;
    bool written = true;
    std::uint64_t last_use = 0;
    std::unique_ptr<OutputFile> file;
  };

  std::string path_of(EventTime partition) const;
  OutputFile& journal();
  /// The first size that is entered for each partition from this offset on.
  std::map<EventTime, std::uint64_t> read_journal(std::uint64_t from) const;
  InUse& open(EventTime partition);

  Disk& disk_;
  std::string folder_;
  std::string journal_path_;
  Duration partition_;
  bool durable_;
  std::unique_ptr<OutputFile> journal_;
  std::map<EventTime, InUse> in_use_;
  std::vector<EventTime> open_;
  std::uint64_t uses_ = 0;
};

}  // namespace tidegate
