# Shared by the scripts: where things are, and building. All of it prints to standard error only,
# so that `scripts/run ... --json` can be piped.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
deps=$root/.deps

say() { echo "warptune: $*" >&2; }

die() {
  say "error: $*"
  exit 2
}

# shellcheck source=scripts/install.sh
source "$root/scripts/install.sh"

# Holds a lock until the end of the enclosing subshell, so that two scripts never build at once.
lock_build() {
  mkdir -p "$build"
  exec 9>"$build/.lock"
  flock 9 || say "going on without a lock" # Lustre is often mounted so.
}

built_with() {
  if grep -qs '^CMAKE_TOOLCHAIN_FILE.*conda.cmake' "$build/CMakeCache.txt"; then
    echo conda
  else
    echo system
  fi
}

configure() {
  if [[ $(built_with) != "$toolchain" ]]; then rm -rf "$build"/{CMakeCache.txt,CMakeFiles}; fi
  if [[ $toolchain == conda ]]; then set -- --toolchain "$root/cmake/conda.cmake" "$@"; fi
  (cd "$root" && cmake --preset release --log-level=WARNING "$@" >/dev/null)
}

# build_targets TARGET...: says nothing if there is nothing to do. A job can take 2 GB.
build_targets() {
  [[ -f $build/build.ninja && $(built_with) == "$toolchain" ]] || configure -DWARPTUNE_TESTS=OFF
  local cores
  cores=$(env -u OMP_NUM_THREADS nproc)
  (cd -P "$build" && ninja -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < 8 ? cores : 8))}" "$@") |
    { grep --line-buffered -v -e 'no work to do' -e 'Re-checking globbed' || true; } >&2
}
