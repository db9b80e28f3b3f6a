#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/output/line_writer.hpp"
#include "messages/clock.hpp"
#include "messages/store_reads.hpp"
#include "messages/topology.hpp"

namespace tidegate {

class StoreReader;
class StoreWriter;

/// A node's connections to outside stores. Answers wait here for the node's thread, since actors may get
/// messages from nowhere else while a checkpoint is cut.
class Stores final : public StoreReads {
 public:
  /// The references must outlive it. `wake` is called, on any thread, when there are answers to take.
  Stores(const Topology& topology, const Clock& clock, std::function<void()> wake);
  Stores(const Stores&) = delete;
  Stores& operator=(const Stores&) = delete;
  ~Stores() override;

  /// Puts a store's writer in front of each output that carries its notifications.
  std::vector<LineWriter*> front(std::vector<LineWriter*> outputs);
  /// Null unless the feature is published to a store. The sink uses it too, so drain the gate first.
  StoreWriter* writer(std::size_t feature) const { return writers_[feature].get(); }

  void submit(std::vector<StoreRead> reads) override;
  /// For each router; empty if there are none at all.
  std::vector<AnswerBatch> take_answers();

 private:
  void post(const AnswerBatch& batch);

  const Topology& topology_;
  std::function<void()> wake_;
  std::mutex mutex_;
  std::vector<AnswerBatch> answers_;
  std::vector<std::unique_ptr<StoreWriter>> writers_;  ///< For each feature.
  std::vector<std::unique_ptr<StoreReader>> readers_;  ///< For each feature; null if no need reads its store.
};

}  // namespace tidegate
