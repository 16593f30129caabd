# What `cmake --install` and the Debian package hold, besides the binary and the SDK.
set(shared ${CMAKE_INSTALL_DATADIR}/millrace)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples prometheus grafana kubernetes DESTINATION ${shared}
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/millrace)
install(FILES completion/millrace DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY systemd/ DESTINATION lib/systemd/system)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME millrace)
set(CPACK_PACKAGE_CONTACT "Millrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Distributed streaming SQL engine that runs Flink SQL")
set(CPACK_PACKAGE_DESCRIPTION "The SQL shell, the JobManager and TaskManager daemons, the plugin SDK and examples.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, g++, python3")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst
                                       ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
