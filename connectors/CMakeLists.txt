millrace_library(millrace_connectors millrace_common ZLIB::ZLIB PkgConfig::libzstd ${CMAKE_DL_LIBS})
