tidegate_library(formats tidegate_storage ${ZSTD_LIBRARY} ZLIB::ZLIB)
tidegate_optimise(tidegate_formats)
