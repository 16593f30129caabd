millrace_library(millrace_jobmanager millrace_connectors nlohmann_json::nlohmann_json)
# The JSON library is slow to optimise, and sees no rows.
file(GLOB control_routes rest/*.cc server/http_routes.cc)
list(FILTER control_routes EXCLUDE REGEX "script_run")
set_source_files_properties(${control_routes} PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS MILLRACE_VERSION="${PROJECT_VERSION}")

# The web UI, bundled with Debian's JavaScript libraries.
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/*)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/app.js ${CMAKE_CURRENT_BINARY_DIR}/app.css)
add_custom_command(OUTPUT ${bundle} DEPENDS ${web_sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=/usr/share/nodejs ${ESBUILD} ${CMAKE_CURRENT_SOURCE_DIR}/web/app.tsx
          --bundle --minify --target=es2020 --log-level=warning --outdir=${CMAKE_CURRENT_BINARY_DIR})
millrace_embed(millrace_jobmanager jobmanager/server/served_files.h ServedFiles "" ${bundle}
               ${CMAKE_CURRENT_SOURCE_DIR}/web/index.html ${CMAKE_CURRENT_SOURCE_DIR}/rest/openapi.yaml)
