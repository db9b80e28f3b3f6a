#include "runtime/repair/replay.hpp"

#include <filesystem>

#include "messages/failure.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {
namespace {

std::string as_pattern(const std::string& path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern.push_back('\\');
    pattern.push_back(letter);
  }
  return pattern;
}

}  // namespace

Replay::Replay(const RepairScope& scope, const Environment& environment, Job job, bool threaded)
    : scope_(scope), environment_(environment), job_(std::move(job)), threaded_(threaded) {
  if (!threaded) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!done_ && !stop.stop_requested()) {
      if (!step()) std::this_thread::sleep_for(std::chrono::milliseconds{2});
    }
    environment_.wake();
  });
}

void Replay::advance() {
  if (!threaded_ && !done_) step();
}

SliceReader::Counts Replay::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

bool Replay::step() {
  try {
    if (coverages_.empty()) {
      open();
    } else if (!readers_.empty()) {
      return read_some();
    } else if (!merged_) {
      merge();
    } else if (checked_ < scope_.features.size()) {
      check_some();
    } else {
      done_ = true;
    }
  } catch (const std::exception& error) {
    result_.failure = error.what();
    done_ = true;
  }
  return true;
}

void Replay::open() {
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    Coverage& coverage = coverages_.emplace_back(scope_.topology, scope_.features[index], job_.extent);
    SliceView& view = result_.features.emplace_back(Staged{scope_.blank_view(scope_.features[index])}).view;
    // Anything less than the log must stay in single rows until the live ones are merged in.
    if (job_.extent == Coverage::Extent::log) view.set_horizon(job_.horizons[index]);
    if (!job_.verified) continue;
    view.add_saved((*job_.verified)[index]);
    (*job_.verified)[index].for_each([&](const RowView& row) { coverage.note(row); });
  }

  const Plan& plan = scope_.topology.plan;
  ReadOptions options{.durable = true, .record_bytes = plan.limits.record_bytes};
  SourcePlan source = scope_.plan();
  if (job_.files.empty()) {
    options.resume = job_.resume;
    options.kafka = plan.kafka;
    options.skip_gaps = job_.extent == Coverage::Extent::partial;
    auto partitions =
        sources_.emplace_back(environment_.open_source(scope_.plan(), std::move(options)))->discover();
    for (const SliceReader::Stretch& stretch : job_.stretches) {
      readers_.push_back(std::make_unique<SliceReader>(scope_, std::move(partitions.at(stretch.partition)),
                                                       stretch, job_.date));
    }
    return;
  }
  source.kafka.clear();
  source.paths.clear();
  for (const std::string& file : job_.files) {
    // A pipe would block, and could not be read again after a crash.
    std::error_code absent;
    if (!std::filesystem::is_regular_file(file, absent))
      throw Failure("the node finds no regular file " + file);
    source.paths.push_back(as_pattern(file));
  }
  for (auto& reader : sources_.emplace_back(open_source(source, std::move(options)))->discover())
    readers_.push_back(std::make_unique<SliceReader>(scope_, std::move(reader), std::nullopt, job_.date));
}

bool Replay::read_some() {
  constexpr std::size_t chunk_bytes = std::size_t{64} << 10U;
  SliceReader& reader = *readers_.front();
  SliceReader::Counts now = counts();
  const auto take = [&](std::size_t index, const RowView& row, std::string_view record) {
    coverages_[index].note(row, record);
    result_.features[index].view.add(row);
  };
  const bool got_some = reader.done() || reader.read(chunk_bytes, now, take);
  for (Staged& staged : result_.features) staged.view.finish_adding();
  if (reader.done()) {
    if (const auto& stretch = reader.stretch())
      result_.watermarks.emplace_back(stretch->partition, reader.watermark());
    readers_.pop_front();
  }
  const std::lock_guard lock(mutex_);
  counts_ = std::move(now);
  return got_some;
}

void Replay::merge() {
  merged_ = true;
  sources_.clear();
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    Staged& staged = result_.features[index];
    const Coverage coverage = std::move(coverages_[index]);
    const Coverage::Outcome outcome =
        coverage.merge(std::exchange(job_.live[index], {}), job_.horizons[index], staged.view,
                       scope_.blank_view(scope_.features[index]));
    staged.report = {.name = scope_.topology.plan.features[scope_.features[index]].name,
                     .missing = outcome.missing,
                     .kept_live = outcome.kept_live,
                     .replayed_newest = coverage.newest()};
    for (const auto& [entity, key] : coverage.duplicates()) staged.duplicate_keys.push_back(key);
  }
}

/// The publisher is isolated, so the store still holds the slice as of the cut that the view was built for.
void Replay::check_some() {
  const FeaturePlan& feature = scope_.topology.plan.features[scope_.features[checked_]];
  Staged& staged = result_.features[checked_];
  if (!feature.publish || !feature.publish->store) {
    ++checked_;
    return;
  }
  if (!sync_) {
    store_ = std::make_unique<StoreWriter>(feature, *feature.publish->store, nullptr);
    sync_ = std::make_unique<StoreSync>(scope_.topology, scope_.features[checked_]);
    for (const auto& shard : staged.view.shards()) sync_->add_keys(*shard);
  }
  const StoreSync::Truth truth{[&](std::string_view key) -> History& { return staged.view.history_of(key); },
                               job_.horizons[checked_], job_.watermark};
  staged.report.store_differing =
      staged.report.store_differing.value_or(0) + sync_->count_some(*store_, truth).differing;
  if (!sync_->done()) return;
  sync_.reset();
  ++checked_;
}

}  // namespace tidegate
