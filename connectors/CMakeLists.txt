millrace_library(millrace_connectors millrace_common ZLIB::ZLIB PkgConfig::libzstd PkgConfig::liblzma PkgConfig::snappy
                 BZip2::BZip2 ${CMAKE_DL_LIBS})
target_link_libraries(millrace_connectors PRIVATE PkgConfig::sqlite ${libpq_LINK_LIBRARIES} ${libmariadb_LINK_LIBRARIES})
set_property(SOURCE databases/postgres.cc PROPERTY INCLUDE_DIRECTORIES ${libpq_INCLUDE_DIRS})
set_property(SOURCE databases/mysql.cc PROPERTY INCLUDE_DIRECTORIES ${libmariadb_INCLUDE_DIRS})
target_link_libraries(millrace_connectors PUBLIC rdkafka PRIVATE microhttpd wslay)

set(sdk ${CMAKE_CURRENT_SOURCE_DIR}/sdk)
file(GLOB sdk_files CONFIGURE_DEPENDS RELATIVE ${sdk} sdk/*.h sdk/*.py sdk/templates/*/*.in)
list(TRANSFORM sdk_files PREPEND ${sdk}/ OUTPUT_VARIABLE sdk_paths)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed_sdk.cmake)
add_custom_command(OUTPUT sdk_files.cc DEPENDS ${sdk_paths} ${embed} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${sdk} "-DFILES=${sdk_files}" -DOUTPUT=sdk_files.cc -P ${embed})
target_sources(millrace_connectors PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/sdk_files.cc)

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
