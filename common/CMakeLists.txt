millrace_library(millrace_common millrace_proto absl::btree absl::flat_hash_map absl::strings absl::time fmt::fmt
                 spdlog::spdlog RocksDB::rocksdb simdjson::simdjson OpenSSL::SSL Boost::headers ICU::uc PkgConfig::pcre2
                 PkgConfig::httplib PkgConfig::prometheus CURL::libcurl Threads::Threads)
target_include_directories(millrace_common PUBLIC ${PROJECT_SOURCE_DIR})
