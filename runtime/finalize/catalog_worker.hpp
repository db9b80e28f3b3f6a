#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "connectors/iceberg/catalog.hpp"
#include "runtime/finalize/snapshot_follower.hpp"

namespace tidegate {

struct Environment;

/// Keeps the watermark property of one Iceberg table, on a thread of its own. A catalog cannot compare a
/// property, so each round reads the table first and writes only what is higher. A write whose result is
/// unknown is settled by the next read.
class CatalogWorker {
 public:
  /// The references must outlive it.
  CatalogWorker(const FinalizePlan& plan, TableReporter& report, const Environment& environment);
  CatalogWorker(const CatalogWorker&) = delete;
  CatalogWorker& operator=(const CatalogWorker&) = delete;
  ~CatalogWorker() { stop(); }

  /// Faults are reported and tried again, but for settings that have never fitted the table: those `fail`.
  void start(std::function<void(std::string)> fail);
  /// Breaks off a request that is under way.
  void stop();
  /// One round on this thread, while its own is stopped. Throws a Failure if the table stays behind.
  void run_once();

  /// A watermark that is committed elsewhere, for a table whose snapshots are not read.
  /// Any thread may call it.
  void offer(EventTime watermark);

 private:
  void run(const std::function<void(std::string)>& fail);
  void publish_with_retries();
  /// Returns why the table may not be up to date; empty if it is.
  std::string try_to_publish(bool guards_snapshot);
  /// Returns early for a stop, and with `for_offers` for a new offer.
  void pause(Duration length, bool for_offers);

  const FinalizePlan& plan_;
  iceberg::TableAddress address_;
  TableReporter& report_;
  const Environment& environment_;
  std::atomic<bool> stopping_ = false;
  iceberg::HttpClient http_;
  iceberg::Catalog catalog_;
  std::unique_ptr<SnapshotFollower> follower_;
  std::string table_id_;
  EventTime highest_;  ///< That this table's readers can have seen.
  bool settings_have_matched_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  EventTime offered_;
  bool has_new_offer_ = false;
  std::thread thread_;
};

}  // namespace tidegate
