#include "formats/debezium_changes.hpp"
#include "formats/input_formats.hpp"

namespace tidegate {
namespace {

/// Cuts lines. Its state's `header` is the first table that it used.
class DebeziumFramer final : public Framer {
 public:
  DebeziumFramer(const Framing& framing, FramerState state)
      : Framer(framing, std::move(state)),
        lines_(make_jsonl_framer(framing, state_)),
        finder_(framing_, state_.header) {}

  Chunk frame(Bytes& input, bool last) override {
    Chunk chunk = lines_->frame(input, last);
    finder_.label(chunk);
    state_ = lines_->state();
    state_.header = finder_.table();
    return chunk;
  }

 private:
  std::unique_ptr<Framer> lines_;
  debezium::FirstTableFinder finder_;
};

/// A change is JSON, so once its row has been taken out and its decimals put right, it is decoded as JSON.
class DebeziumDecoder final : public FormatDecoder {
 public:
  DebeziumDecoder(const SourcePlan& source, const Projection& projection)
      : changes_(source), rows_(make_json_decoder(source, projection)) {}

  RecordBatch decode(Chunk chunk) override { return rows_->decode(changes_.read(std::move(chunk))); }

 private:
  debezium::ChangeReader changes_;
  std::unique_ptr<FormatDecoder> rows_;
};

}  // namespace

std::unique_ptr<Framer> make_debezium_framer(const Framing& framing, FramerState state) {
  return std::make_unique<DebeziumFramer>(framing, std::move(state));
}

std::unique_ptr<FormatDecoder> make_debezium_decoder(const SourcePlan& source, const Projection& projection) {
  return std::make_unique<DebeziumDecoder>(source, projection);
}

}  // namespace tidegate
