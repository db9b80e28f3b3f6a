#pragma once

#include <string_view>

#include "base/bytes.hpp"

namespace tidegate {

/// Where the sink puts one output's lines.
class LineWriter {
 public:
  virtual ~LineWriter() = default;
  /// Takes whole lines, and may block. Throws a Failure that names the output.
  virtual void write(std::string_view lines) = 0;
  /// The same, but one that has to keep the lines may move them away.
  virtual void take(Bytes& lines) { write(lines.view()); }
};

}  // namespace tidegate
