tidegate_library(cluster tidegate_admin ${CAF_IO_LIBRARY} ${CAF_OPENSSL_LIBRARY})
