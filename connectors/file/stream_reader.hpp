#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "connectors/file/input_file.hpp"
#include "connectors/partition_reader.hpp"
#include "formats/framer.hpp"

namespace tidegate {

/// Reads standard input or a FIFO, once, up to its end-of-file. `path` is as the pipeline gives it.
std::unique_ptr<PartitionReader> make_stream_reader(InputFile stream, std::string path,
                                                    const Framing& framing, std::int64_t first_position);

}  // namespace tidegate
