#include "jobmanager/server/served_files.h"

// The assembler finds the files on the path that CMakeLists.txt gives it.
#define MILLRACE_EMBED(Name, file)                                                                 \
  asm(".pushsection .rodata\nk" #Name "Begin: .incbin \"" file "\"\nk" #Name "End:\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char k##Name##Begin[], k##Name##End[];            \
  std::string_view Name() { return {k##Name##Begin, k##Name##End}; }

namespace millrace {

MILLRACE_EMBED(PageHtml, "web/index.html")
MILLRACE_EMBED(PageScript, "app.js")
MILLRACE_EMBED(PageStyle, "app.css")
MILLRACE_EMBED(OpenApi, "rest/openapi.yaml")

}  // namespace millrace
