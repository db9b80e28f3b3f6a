#pragma once

#include <memory>

#include "formats/framer.hpp"

// What `make_framer` chooses from.
namespace tidegate {

std::unique_ptr<Framer> make_jsonl_framer(const Framing& framing, FramerState state);
/// JSONL, an array of objects, or objects over several lines.
std::unique_ptr<Framer> make_json_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_csv_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_msgpack_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_debezium_framer(const Framing& framing, const FramerState& state);

}  // namespace tidegate
