#include "runtime/flat/part_account.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "runtime/checkpoint/output_label.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

class PartAudit {
 public:
  PartAudit(const OutputStart& start, const PartMark& at, const PartMark& saved)
      : start_(start),
        is_csv_(at.is_csv),
        paths_{at.path},
        saved_(saved),
        file_(start.disk.open_to_read(at.path)) {}

  PartAccount account(const std::string& header) && {
    PartLog log = PartLog::read(start_.disk, paths_, saved_);
    const auto is_pending = [&](const PartEntry& entry) {
      return start_.disk.exists(paths_.pending(entry.number));
    };
    is_anothers_ = !log.writer.empty() && log.writer != start_.writer;
    if (is_anothers_ && std::ranges::any_of(log.entries, is_pending) && !start_.overwrite)
      refuse_unaccounted(paths_.output, "a part that another state has yet to publish");
    if (!is_anothers_) account_.log = std::move(log);

    std::vector<PartEntry>& entries = account_.log.entries;
    account_.has_pending = !entries.empty() && is_pending(entries.back());
    expected_end_ = entries.empty() ? saved_.end : entries.back().end;
    if (account_.has_pending && entries.back().number > saved_.number &&
        (!is_csv_ || size() <= entries.back().begin)) {
      // Its checkpoint never counted, so its triggers are decided again.
      expected_end_ = entries.back().begin;
      account_.log.size = entries.back().offset;
      account_.has_pending = false;
      entries.pop_back();
    }
    account_.last_part =
        is_anothers_ ? 0 : std::max(saved_.number, entries.empty() ? 0 : entries.back().number);
    is_csv_ ? account_for_file(header) : account_for_folder();
    return std::move(account_);
  }

 private:
  std::uint64_t size() const { return file_ ? file_->size() : 0; }

  void account_for_folder() const {
    if (file_ && !start_.overwrite)
      refuse_unaccounted(paths_.output, "one file, and with --state it is a folder");
    for (const auto& [name, number] : paths_.list_folder()) {
      if (number ? *number <= account_.last_part || start_.overwrite : account_.last_part > 0) continue;
      if (number)
        refuse_unaccounted(paths_.output,
                           fmt::format("parts that this state did not write, such as {}", name));
      throw Failure(fmt::format("the output {} holds {}, which tidegate did not write; choose another folder",
                                paths_.output, name));
    }
  }

  void account_for_file(const std::string& header) {
    if (!file_ && start_.disk.exists(paths_.output))
      throw Failure(fmt::format("with --state, the output {} must be a plain file", paths_.output));
    Bytes top;
    if (file_) file_->read_at(0, header.size(), top);
    const std::string labelled = OutputLabel::parse(start_.disk.label(paths_.output)).writer;
    const bool is_own = !is_anothers_ && (labelled.empty() || labelled == start_.writer);
    const std::uint64_t least = account_.has_pending ? account_.log.entries.back().begin : expected_end_;
    // A file that was rotated away, or has no row, simply starts again.
    if (!account_.has_pending && size() <= header.size() && header.starts_with(top.view())) return;
    if (is_own && size() < least && account_.has_pending) {
      if (start_.allow_loss) return keep_as_it_is();
      throw Failure(fmt::format(
          "the output {} was removed, truncated or replaced after a crash, so it is unknown what was already "
          "released. Put the file back, or pass {} to go on and risk repeats.",
          paths_.output, state_loss_flag));
    }
    account_.kept = is_own && size() >= least ? std::min(size(), expected_end_) : 0;
    if (account_.kept < size() && !start_.overwrite) {
      refuse_unaccounted(
          paths_.output,
          fmt::format("lines that the state does not account for, from byte {} on", account_.kept));
    }
    if (account_.kept > 0 && top.view() != header) {
      throw Failure(
          fmt::format("the output {} has other columns than the pipeline has now. Move it away after a clean "
                      "stop, and the node starts a new file.",
                      paths_.output));
    }
  }

  /// The whole pending part follows whatever the file has now.
  void keep_as_it_is() { account_.kept = account_.log.entries.back().begin = size(); }

  const OutputStart& start_;
  bool is_csv_;
  PartPaths paths_;
  const PartMark& saved_;
  std::unique_ptr<OutputFile> file_;  ///< Null unless the output is a plain file.
  bool is_anothers_ = false;
  std::uint64_t expected_end_ = 0;
  PartAccount account_;
};

}  // namespace

PartAccount account_for_parts(const OutputStart& start, const PartMark& at, const PartMark& saved,
                              const std::string& header) {
  return PartAudit(start, at, saved).account(header);
}

void refuse_unaccounted(const std::string& path, const std::string& what) {
  throw Failure(fmt::format(
      "the output {} holds {}. Give the --state that wrote there, move it away, write elsewhere with "
      "--out, or pass --overwrite to replace that.",
      path, what));
}

}  // namespace tidegate
