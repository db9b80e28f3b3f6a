tidegate_library(formats tidegate_storage ${PROTOBUF_LIBRARY} ${SNAPPY_LIBRARY} ${ZSTD_LIBRARY} ZLIB::ZLIB)
tidegate_optimise(tidegate_formats)
