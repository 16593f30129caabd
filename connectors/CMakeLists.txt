millrace_library(millrace_connectors millrace_common ZLIB::ZLIB PkgConfig::libzstd PkgConfig::liblzma PkgConfig::snappy
                 BZip2::BZip2 ${CMAKE_DL_LIBS})
target_link_libraries(millrace_connectors PRIVATE PkgConfig::sqlite ${libpq_LINK_LIBRARIES} ${libmariadb_LINK_LIBRARIES})
set_property(SOURCE databases/postgres.cc PROPERTY INCLUDE_DIRECTORIES ${libpq_INCLUDE_DIRS})
set_property(SOURCE databases/mysql.cc PROPERTY INCLUDE_DIRECTORIES ${libmariadb_INCLUDE_DIRS})
target_link_libraries(millrace_connectors PUBLIC rdkafka PRIVATE microhttpd wslay)

file(GLOB sdk_files CONFIGURE_DEPENDS sdk/*.h sdk/*.py sdk/templates/*/*.in)
millrace_embed(millrace_connectors connectors/sdk_files.h SdkFiles ${CMAKE_CURRENT_SOURCE_DIR}/sdk ${sdk_files})

# The installed SDK: find_package(Millrace) gives Millrace::sdk, and pkg-config knows millrace-sdk.
include(CMakePackageConfigHelpers)
add_library(sdk INTERFACE)
target_include_directories(sdk INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(sdk INTERFACE cxx_std_20)
write_basic_package_version_file(MillraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
configure_file(sdk/millrace-sdk.pc.in millrace-sdk.pc @ONLY)
file(GLOB sdk_headers sdk/*.h)
install(TARGETS sdk EXPORT MillraceConfig COMPONENT sdk)
install(FILES ${sdk_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/millrace COMPONENT sdk)
install(FILES sdk/millrace_plugin.py DESTINATION ${CMAKE_INSTALL_DATADIR}/millrace COMPONENT sdk)
install(EXPORT MillraceConfig NAMESPACE Millrace:: DESTINATION ${CMAKE_INSTALL_DATADIR}/cmake/Millrace COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/MillraceConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_DATADIR}/cmake/Millrace COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/millrace-sdk.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig COMPONENT sdk)
