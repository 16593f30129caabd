#include "common/base/error.h"

#include <new>
#include <system_error>

#include "common/base/memory_guard.h"

namespace millrace {

void Throw(Fault fault, fmt::string_view format, fmt::format_args args) {
  throw Error(fault, fmt::vformat(format, args));
}

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const TooMuchMemory& error) {
    return {Fault::kUser, error.what()};
  } catch (const std::bad_alloc&) {
    return {Fault::kExternal, "out of memory"};
  } catch (const std::system_error& error) {
    return {Fault::kExternal, error.what()};
  } catch (const std::exception& error) {
    return {Fault::kBug, std::string("internal error: ") + error.what()};
  } catch (...) {
    return {Fault::kBug, "internal error: an unknown exception"};
  }
}

}  // namespace millrace
