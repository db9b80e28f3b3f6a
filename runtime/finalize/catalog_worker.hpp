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

/// Keeps the watermark property of one Iceberg table up to date, on its own thread. A catalog has no
/// compare-and-set for properties, so each round reads the table first and writes only a higher watermark. If
/// the result of a write is unknown, the next read shows it.
class CatalogWorker {
 public:
  /// The references must outlive this object.
  CatalogWorker(const FinalizePlan& plan, TableReporter& report, const Environment& environment);
  CatalogWorker(const CatalogWorker&) = delete;
  CatalogWorker& operator=(const CatalogWorker&) = delete;
  ~CatalogWorker() { stop(); }

  /// Starts the thread. It reports errors and tries again, with one exception: if the settings have never
  /// matched the table, it calls `fail` and ends.
  void start(std::function<void(std::string)> fail);
  /// Cancels a running request, and joins the thread.
  void stop();
  /// Publishes once on the calling thread, while the worker's own thread is stopped. Throws a Failure if the
  /// table could not be brought up to date.
  void run_once();

  /// Hands over a watermark that a checkpoint has committed, for a table whose snapshots are not read. Any
  /// thread may call it.
  void offer(EventTime watermark);

 private:
  void run(const std::function<void(std::string)>& fail);
  void publish_with_retries();
  /// Returns why the table may not be up to date, or an empty string if it is. With `guards_snapshot`, the
  /// write fails if the table has a newer snapshot than the one that was read.
  std::string try_to_publish(bool guards_snapshot);
  /// Sleeps, but wakes early for `stop` and, with `for_offers`, for a new offer.
  void pause(Duration length, bool for_offers);

  const FinalizePlan& plan_;
  iceberg::TableAddress address_;
  TableReporter& report_;
  const Environment& environment_;
  std::atomic<bool> stopping_ = false;
  HttpClient http_;
  iceberg::Catalog catalog_;
  std::unique_ptr<SnapshotFollower> follower_;
  std::string table_id_;
  EventTime highest_;  ///< The highest watermark that the table's readers may have seen.
  bool settings_have_matched_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  EventTime offered_;
  bool has_new_offer_ = false;
  std::thread thread_;
};

}  // namespace tidegate
