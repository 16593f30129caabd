#!/usr/bin/env bash
# Sourced before a program of the asan or tsan preset runs. Any finding ends the process, and so fails its test.
sanitizers=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export ASAN_OPTIONS=${ASAN_OPTIONS:-abort_on_error=1}
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-halt_on_error=1:abort_on_error=1:print_stacktrace=1}
export TSAN_OPTIONS=${TSAN_OPTIONS:-halt_on_error=1:abort_on_error=1:suppressions=$sanitizers/thread.supp}
# Instrumented frames are several times larger, and the deepest statement must still fit.
ulimit -S -s 65536
