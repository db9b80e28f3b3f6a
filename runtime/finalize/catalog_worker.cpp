#include "runtime/finalize/catalog_worker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/retry.hpp"
#include "base/time_text.hpp"
#include "runtime/feed/environment.hpp"

namespace tidegate {

CatalogWorker::CatalogWorker(const FinalizePlan& plan, TableReporter& report, const Environment& environment)
    : plan_(plan),
      address_(plan.iceberg.value_or(iceberg::TableAddress{})),
      report_(report),
      environment_(environment),
      http_(iceberg::http_options([this] { return stopping_ || environment_.stop_requested(); })),
      catalog_(address_, http_) {}

void CatalogWorker::start(std::function<void(std::string)> fail) {
  thread_ = std::thread([this, fail = std::move(fail)] { run(fail); });
}

void CatalogWorker::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
  stopping_ = false;
}

void CatalogWorker::offer(EventTime watermark) {
  const std::lock_guard lock(mutex_);
  if (watermark <= offered_) return;
  offered_ = watermark;
  has_new_offer_ = true;
  changed_.notify_all();
}

void CatalogWorker::pause(Duration length, bool for_offers) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, length, [&] { return stopping_ || (for_offers && has_new_offer_); });
}

void CatalogWorker::run(const std::function<void(std::string)>& fail) {
  while (!stopping_) {
    std::string fault;
    try {
      publish_with_retries();
    } catch (const iceberg::ConfigError& mismatch) {
      if (!settings_have_matched_) return fail(fmt::format("[finalize.{}]: {}", plan_.name, mismatch.what()));
      fault = mismatch.what();
    } catch (const std::exception& error) {
      fault = error.what();
    }
    if (stopping_ || environment_.stop_requested()) return;
    report_.set_fault(fault);
    pause(plan_.poll, fault.empty());
  }
}

void CatalogWorker::run_once() {
  try {
    publish_with_retries();
  } catch (const Failure& failure) {
    throw Failure(fmt::format("[finalize.{}]: {}", plan_.name, failure.what()));
  }
}

void CatalogWorker::publish_with_retries() {
  // A write that requires an unchanged snapshot could lose to a busy writer for ever, so the later attempts
  // do not require it.
  constexpr int guarded_attempts = 5;
  constexpr int attempts = 10;
  Backoff backoff(std::chrono::milliseconds{5}, std::chrono::milliseconds{160});
  for (int attempt = 1; !stopping_; ++attempt) {
    const std::string fault = try_to_publish(attempt <= guarded_attempts);
    if (fault.empty()) return;
    if (attempt == attempts) throw Failure(fault);
    log_debug("`{}`: {}; reading the table again", plan_.name, fault);
    pause(backoff.next(), false);
  }
}

std::string CatalogWorker::try_to_publish(bool guards_snapshot) {
  EventTime wanted;
  {
    const std::lock_guard lock(mutex_);
    wanted = offered_;
    has_new_offer_ = false;
  }
  const iceberg::TableMetadata& table = catalog_.load();
  if (!table_id_.empty() && table_id_ != table.uuid) {
    log_warning("`{}`: {} is now another table of the same name", plan_.name, address_.name);
    follower_.reset();
    highest_ = {};
  }
  table_id_ = table.uuid;
  const EventTime published = iceberg::watermark_of(table, address_);
  highest_ = std::max(highest_, published);
  report_.set_watermark(published);
  const std::string changes = address_.property + FinalHistory::property_suffix;
  const FinalHistory stored = FinalHistory::parse(table.property(changes));
  report_.merge_history(stored);

  iceberg::Properties updates;
  if (plan_.reads_snapshots()) {
    if (!follower_) follower_ = std::make_unique<SnapshotFollower>(plan_, address_.property, report_, http_);
    wanted = follower_->catch_up(table, highest_);
  }
  settings_have_matched_ = true;
  // This also restores a property that someone else has lowered.
  wanted = std::max(wanted, highest_);
  if (wanted > published) updates[address_.property] = format_time(wanted);
  if (const std::string history = report_.history().json().dump(); history != stored.json().dump())
    updates[changes] = history;
  if (follower_) follower_->add_progress(table, updates);
  if (updates.empty() && follower_) follower_->report_slices();
  if (updates.empty() || !environment_.is_owner()) return {};

  std::string fault = catalog_.set_properties(table, updates, follower_ && guards_snapshot);
  if (!fault.empty()) return fault;
  highest_ = wanted;
  report_.set_watermark(wanted);
  if (follower_) follower_->report_slices();
  return {};
}

}  // namespace tidegate
