#include "tests/support/conda.h"

#include <unistd.h>

#include <stdexcept>

#include "tests/support/process.h"

namespace millrace::testing {

std::string CondaPrograms(const std::string& package) {
  constexpr int kNoMicromamba = 3;
  constexpr char kInstall[] = R"(
    command -v micromamba >/dev/null || exit 3
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/millrace/conda/$(printf %s "$0" | tr -c 'a-z0-9.-' _)
    mkdir -p "${prefix%/*}" && exec 9>"$prefix.lock" && flock 9
    [ -e "$prefix/whole" ] || { rm -rf "$prefix" && micromamba create -y -q -p "$prefix" -c conda-forge "$0" >&2 && touch "$prefix/whole"; } || exit 1
    printf %s "$prefix/bin")";
  Process install({"sh", "-c", kInstall, package});
  while (install.is_running()) usleep(10'000);
  if (install.Wait() != 0 && install.Wait() != kNoMicromamba)
    throw std::runtime_error("cannot install " + package + ": " + install.errors());
  return install.output();
}

}  // namespace millrace::testing
