#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Reads just enough of a Parquet file's footer to tell whether a column has a single value. A manifest cannot
// tell that, since it truncates the bounds of strings.
namespace tidegate::iceberg {

/// The size of the footer with its trailer, read from the file's last bytes. Zero unless the file is
/// unencrypted Parquet.
std::size_t parquet_footer_size(std::string_view tail);

/// The value that every row group has as both bounds of the column with this field id, in Parquet's plain
/// encoding. Nothing if there is none, or `tail` does not end with a whole footer.
std::optional<std::string> constant_column_value(std::string_view tail, std::int64_t field_id);

}  // namespace tidegate::iceberg
