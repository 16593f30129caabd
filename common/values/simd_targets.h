#pragma once

// Include before Highway. Each instruction set costs compile time, and these are too rare on servers to be worth it.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
