#pragma once

#include <memory>

#include "connectors/file/file_claims.hpp"
#include "connectors/file/file_cursor.hpp"
#include "connectors/partition_reader.hpp"

namespace tidegate {

/// Reads a file that needs a Decoder. Such a file cannot be entered in the middle, so it resumes by reading
/// from the top and passing over what the cursor has. `file` fits the cursor's mark; the claims outlive it.
std::unique_ptr<PartitionReader> make_decoded_file_reader(InputFile file, FileCursor cursor,
                                                          const Framing& framing, bool follow,
                                                          FileClaims& claims);

}  // namespace tidegate
