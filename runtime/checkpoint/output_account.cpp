#include "runtime/checkpoint/output_account.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "plan/destinations.hpp"
#include "runtime/checkpoint/output_label.hpp"
#include "runtime/checkpoint/released_lines.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

/// Judges one output by its mark in the checkpoint, by the file's label and by the lines themselves. A label
/// may be absent: earlier versions wrote none, and a plain copy drops it.
class OutputAudit {
 public:
  OutputAudit(const OutputStart& start, std::size_t output, const OutputFile* file)
      : start_(start), output_(output), to_(destinations_of(start.plan)[output]), file_(file) {
    if (file != nullptr) label_ = OutputLabel::parse(start.disk.label(to_.path));
    if (start.saved != nullptr && start.saved->outputs.contains(to_.name))
      saved_ = &start.saved->outputs.at(to_.name);
  }

  OutputAccount account() {
    if (saved_ != nullptr) find_saved_file();
    if (account_.continues) {
      account_for_tail();
    } else if (size() > 0 && start_.saved != nullptr) {
      account_for_other_file();
    } else if (size() > 0) {
      is_foreign_ = !is_earlier_replay();
    }
    if (account_.is_lost && !start_.saved->stopped && !start_.allow_loss) refuse_loss();
    if (is_foreign_ && !start_.overwrite) refuse_lines();
    return account_;
  }

 private:
  std::uint64_t size() const { return file_ != nullptr ? file_->size() : 0; }
  OutputMark mark() const { return {saved_->size, saved_->tail_hash}; }
  bool has_own_label() const { return label_.writer == start_.writer; }
  /// A file that was written over in place keeps a label that is no longer about its content.
  bool has_fitting_label() const {
    return !label_.writer.empty() && (!label_.end || label_.end->is_in(*file_));
  }

  bool is_earlier_replay() const {
    return start_.writer == OutputLabel::stateless_replay && has_own_label() &&
           (!label_.end || *label_.end == OutputMark::of(*file_));
  }

  /// A file is known by its content, so that a folder can be moved or copied with its state.
  void find_saved_file() {
    const auto old = saved_->path != to_.path ? start_.disk.open_to_read(saved_->path) : nullptr;
    if (saved_->size > 0) {
      account_.continues = file_ != nullptr && mark().is_in(*file_);
    } else if (old) {
      account_.continues = size() > 0 && OutputMark::of(*old) == OutputMark::of(*file_);
    } else {
      // Any file begins as an empty one did, even one that is yet to be made.
      account_.continues = true;
    }
    account_.has_moved = !account_.continues && old && mark().is_in(*old);
    account_.is_lost = !account_.continues && !account_.has_moved;
  }

  void account_for_tail() {
    account_.unsaved_from = account_.kept = saved_->size;
    if (size() == saved_->size) return;
    const bool trusts_label = has_fitting_label() && (!label_.end || label_.end->size >= saved_->size);
    // With nothing before them and no label, only a crash or an earlier version can explain lines.
    const bool may_be_own = trusts_label
                                ? has_own_label()
                                : saved_->size > 0 || !start_.saved->stopped || start_.saved->id.empty();
    if (!may_be_own) {
      is_foreign_ = true;
      return;
    }
    keep_own_lines(saved_->size, trusts_label && label_.end ? label_.end->size : size());
  }

  void account_for_other_file() {
    const bool is_own = has_own_label() && has_fitting_label();
    const bool is_in_place = saved_ != nullptr && saved_->path == to_.path;
    if (is_own && label_.end && label_.checkpoint <= start_.saved->number) {
      // The output has come back to a file that the state had left.
      account_.kept = label_.end->size;
      is_foreign_ = size() > account_.kept;
    } else if (is_own && !is_in_place) {
      // The output came here after the backup that has been restored.
      account_.unsaved_from = 0;
      keep_own_lines(0, label_.end ? label_.end->size : size());
    } else if (is_in_place && (has_own_label() || (label_.writer.empty() && start_.saved->id.empty()))) {
      // The state's own file has lost its start or its end.
      keep_own_lines(0, size());
      if (!is_foreign_ && !start_.allow_loss) refuse_loss();
    } else {
      is_foreign_ = true;
    }
  }

  void keep_own_lines(std::uint64_t from, std::uint64_t to) {
    const LinesRead lines = check_lines(start_.plan, output_, *file_, from, to);
    account_.kept = lines.end;
    is_foreign_ = lines.is_foreign || to < size();
    account_.is_torn = !is_foreign_ && lines.end < size();
  }

  [[noreturn]] void refuse_loss() const {
    throw Failure(fmt::format(
        "the output {} was removed, truncated or replaced {}, so it is unknown what was already released. "
        "Put the file back, or pass {} to go on and risk repeats.",
        saved_->path, start_.saved->stopped ? "since this state was saved" : "under a node or after a crash",
        state_loss_flag));
  }

  [[noreturn]] void refuse_lines() const {
    if (account_.kept > 0) {
      throw Failure(
          fmt::format("the output {} holds lines that the state does not account for, from byte {} on: "
                      "something else has "
                      "written to it. Take them out, or pass --overwrite to cut them off.",
                      to_.path, account_.kept));
    }
    throw Failure(fmt::format(
        "the output {} holds lines that {}. Give the --state that wrote them, move the file away, write "
        "elsewhere with --out, or pass --overwrite to replace them.",
        to_.path,
        start_.saved != nullptr ? "this state does not account for"
        : start_.keeps_state()  ? "a new state does not account for (is --state spelt right?)"
                                : "no state accounts for"));
  }

  const OutputStart& start_;
  std::size_t output_;
  Destination to_;
  const OutputFile* file_;
  OutputLabel label_;
  const Manifest::Output* saved_ = nullptr;
  OutputAccount account_;
  bool is_foreign_ = false;
};

}  // namespace

bool OutputStart::keeps_state() const {
  return writer.starts_with(OutputLabel::writer_of_state(""));
}

OutputAccount account_for_output(const OutputStart& start, std::size_t output, const OutputFile* file) {
  return OutputAudit(start, output, file).account();
}

}  // namespace tidegate
