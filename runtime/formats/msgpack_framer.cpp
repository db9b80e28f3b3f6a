#include "messages/failure.hpp"
#include "runtime/formats/framers.hpp"

namespace tidegate {

std::unique_ptr<Framer> make_msgpack_framer(const Framing& framing, FramerState /*state*/) {
  throw Failure(framing.name + ": msgpack cannot be read yet");
}

}  // namespace tidegate
