tidegate_library(plan tidegate_base OpenSSL::Crypto ${RE2_LIBRARY})
