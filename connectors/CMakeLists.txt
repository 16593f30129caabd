millrace_library(millrace_connectors millrace_common ZLIB::ZLIB PkgConfig::zstd ${CMAKE_DL_LIBS})
