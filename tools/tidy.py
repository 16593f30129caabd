#!/usr/bin/env python3
"""Runs clang-tidy on the C++ files below the given paths, skipping those that have passed with the same content."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "release"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "millrace" / "tidy"
INCLUDE = re.compile(rb'^\s*(?:#\s*include|import)\s+["<]([^">]+)[">]', re.MULTILINE)
TIDY = ["clang-tidy", "--quiet", "-p", str(BUILD), "--extra-arg=-w", "--extra-arg=-Qunused-arguments"]
SDK = BUILD / "sdk-include" / "millrace"  # A link, under the name that the SDK is installed by.
# For programs that CMake does not build, such as the examples.
OWN_FLAGS = ["--", "-std=c++20", f"-I{ROOT}", f"-I{SDK.parent}"]


@cache
def direct_includes(path: Path) -> list[Path]:
    names = [re.sub(r"(\.grpc)?\.pb\.h$", ".proto", name.decode()) for name in INCLUDE.findall(path.read_bytes())]
    candidates = [folder / name for name in names for folder in (ROOT, path.parent, SDK.parent)]
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


def content_key(source: Path) -> str:
    """A digest of the file, the project's headers that it reaches, and the checks."""
    reached, pending = {source, ROOT / ".clang-tidy"}, [source]
    while pending:
        fresh = set(direct_includes(pending.pop())) - reached
        reached |= fresh
        pending += fresh
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(reached))).hexdigest()


def passes(source: Path, is_built: bool) -> bool:
    marker = PASSED / content_key(source)
    if marker.exists():
        return True
    done = subprocess.run([*TIDY, source, *([] if is_built else OWN_FLAGS)], capture_output=True, text=True)
    if done.returncode == 0:
        marker.touch()
    else:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    listed = subprocess.run(["git", "ls-files", "-co", "--exclude-standard", "--", *sys.argv[1:]], cwd=ROOT,
                            capture_output=True, text=True, check=True).stdout.splitlines()
    sources = [ROOT / name for name in listed if name.endswith((".cc", ".cpp")) and (ROOT / name).exists()]
    built = {Path(entry["file"]) for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    PASSED.mkdir(parents=True, exist_ok=True)
    if not SDK.exists():
        SDK.parent.mkdir(exist_ok=True)
        SDK.symlink_to(ROOT / "connectors" / "sdk")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(lambda source: passes(source, source in built), sources)).count(False)
    print(f"clang-tidy: {len(sources)} files, {failed} with findings")
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
