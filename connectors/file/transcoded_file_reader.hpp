#pragma once

#include <memory>

#include "connectors/file/file_claims.hpp"
#include "connectors/file/file_cursor.hpp"
#include "connectors/file/file_partition_reader.hpp"

namespace tidegate {

/// Whether the file has to be read by the reader below.
bool needs_transcoding(const InputFile& file, const FileCursor& cursor, const Framing& framing);

/// Reads a file that needs a Transcoder, because it is compressed or not UTF-8. Such a file cannot be read
/// from the middle, so the reader resumes by reading from the start and skipping the records before the
/// cursor. `file` must match the cursor's mark, and `claims` must outlive the reader.
std::unique_ptr<FilePartitionReader> make_transcoded_file_reader(InputFile file, FileCursor cursor,
                                                                 const Framing& framing, bool follow,
                                                                 FileClaims& claims);

}  // namespace tidegate
