# Installing what is missing: from the system's packages, conda-forge or PyPI. common.sh reads this.
# shellcheck shell=bash disable=SC2154

venv=$deps/venv
conda=$deps/toolchain

# once STAMP COMMAND...: runs the command, unless the stamp says that this very one has succeeded.
once() {
  local stamp=$1
  shift
  [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
  "$@" >&2 || return
  mkdir -p "$(dirname "$stamp")"
  echo "$*" >"$stamp"
}

# listed COLUMN GROUP...: those packages of dependencies.txt, one on each line.
listed() {
  local group
  for group in "${@:2}"; do
    awk -v group="$group" -v column="$1" '$1 == group && $column != "-" { print $column }' \
      "$root/scripts/dependencies.txt"
  done | tr , '\n'
}

# Whether this is a release of Debian or Ubuntu that has all that we need.
has_our_packages() (
  # shellcheck source=/dev/null
  source /etc/os-release 2>/dev/null || exit
  local release=${VERSION_ID:-99}
  [[ $ID == debian && ${release%%.*} -ge 12 || $ID == ubuntu && ${release%%.*} -ge 24 ]]
)

# Only members of the usual groups try sudo, since a site may report the others who do.
is_admin() {
  ((EUID == 0)) || { [[ " $(id -Gn 2>&-) " =~ \ (sudo|admin|adm)\  ]] && sudo -n true 2>&-; }
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

missing_packages() {
  local installed name
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for name; do
    grep -qxF "installed $name" <<<"$installed" || echo "$name"
  done
}

# need_packages NAME...: Debian or Ubuntu packages.
need_packages() {
  if ! has_our_packages; then
    say "this is not Debian 12, Ubuntu 24.04 or later; assuming that it has the likes of: $*"
    return
  fi
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# unpack_program PACKAGE NAME FOLDER: one program of a package that would start a service.
unpack_program() (
  cd "$(mktemp -d)" || exit
  trap 'rm -r "$PWD"' EXIT
  apt-get download -qq "$1" || { as_root apt-get update -qq && apt-get download -qq "$1"; } || exit
  mkdir -p "$3"
  dpkg-deb --fsys-tarfile ./*.deb | tar -x -C "$3" --strip-components=3 "./usr/bin/$2"
)

# with_rattler PYTHON COMMAND...: runs a script in a Python that has conda's library from PyPI.
# Debian and Ubuntu ship Python without pip, but any user can download their package of it.
with_rattler() {
  local python=$1 folder=$deps/rattler pip
  shift
  if ! PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH} "$python" -c 'import rattler' 2>&-; then
    if "$python" -m pip --version &>/dev/null; then
      pip=("$python" -m pip)
    elif "$python" -m venv --clear "$deps/pip" &>/dev/null; then
      pip=("$deps/pip/bin/python" -m pip)
    elif (cd "$deps/pip" && apt-get download -qq python3-pip-whl && dpkg-deb -x ./*.deb .) &>/dev/null; then
      pip=("$python" "$deps"/pip/usr/share/python-wheels/pip-*.whl/pip)
    else
      return 127
    fi
    "${pip[@]}" install --quiet --only-binary :all: --target "$folder" 'py-rattler>=0.25,<=0.30' ||
      return
  fi
  PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH} "$python" "$@"
}

# install_conda FOLDER SPEC...: with the user's own tool, which knows the site's mirrors, or else
# with a library.
install_conda() {
  local folder=$1 tool python status
  shift
  say "installing from conda-forge into $folder"
  rm -rf "$folder"
  mkdir -p "$deps/pip"
  for tool in micromamba mamba conda; do
    command -v "$tool" >/dev/null || continue
    "$tool" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
    return
  done
  for python in "${callers_python:-python3}" python3.{14..9}; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>&- || continue
    status=0
    with_rattler "$python" "$root/scripts/conda_install.py" "$folder" "$@" || status=$?
    ((status == 127)) || return "$status"
  done
  say "error: that takes conda, mamba, micromamba, or Python 3.9 or later with pip. Put one on" \
    "PATH; on a cluster, \`module load python\` often does"
  return 1
}

# need_conda FOLDER SPEC...: packages of conda-forge.
need_conda() { once "$1/.made" install_conda "$@"; }

# choose_toolchain [test]: sets `toolchain` to "system" or "conda". A build that has used conda's
# keeps to it.
choose_toolchain() {
  local wanted
  mapfile -t wanted < <(listed 2 build "$@")
  if [[ -n ${WARPTUNE_TOOLCHAIN:-} ]]; then
    toolchain=$WARPTUNE_TOOLCHAIN
  elif [[ $(built_with) == conda ]]; then
    toolchain=conda
  elif [[ $(uname -m) != x86_64 ]]; then
    toolchain=system
  elif has_our_packages && { [[ -z $(missing_packages "${wanted[@]}") ]] || is_admin; }; then
    toolchain=system
  else
    toolchain=conda
  fi
  [[ $toolchain == system || $toolchain == conda ]] ||
    die "WARPTUNE_TOOLCHAIN must be system or conda, not '$toolchain'"
}

# need_toolchain [test]: the compiler, the libraries and the tools of the build, and of the tests.
need_toolchain() {
  local wanted
  [[ -n ${toolchain:-} ]] || choose_toolchain "$@"
  if [[ $toolchain == system ]]; then
    mapfile -t wanted < <(listed 2 build "$@")
    need_packages "${wanted[@]}"
  else
    mapfile -t wanted < <(listed 3 build test) # They are solved together, once.
    need_conda "$conda" "${wanted[@]}"
    PATH=$conda/bin:$PATH
    unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH
  fi
}

# For what works only with the system's packages.
need_system_toolchain() {
  has_our_packages || die "this needs the packages of Debian 12, Ubuntu 24.04 or later"
  toolchain=system
  need_toolchain "$@"
}

need_venv() {
  [[ -x $venv/bin/python && -x $venv/bin/pip ]] && return
  if [[ ${toolchain:-} == conda ]]; then
    "$conda/bin/python" -m venv --clear "$venv"
  else
    need_packages python3 python3-venv ca-certificates
    "$(PATH=/usr/bin:$PATH command -v python3)" -m venv --clear "$venv"
  fi
}

# need_python NAME: the packages in scripts/requirements-NAME.txt.
need_python() {
  local wanted
  mapfile -t wanted < <(grep -v '^#' "$root/scripts/requirements-$1.txt")
  need_venv
  once "$venv/.$1" "$venv/bin/pip" install --quiet "${wanted[@]}"
}

# need_wheels FOLDER WHEEL...: unpacks wheels that are wanted for their files.
need_wheels() {
  local folder=$1
  shift
  need_venv
  once "$folder/.wheels" "$venv/bin/pip" install --quiet --no-deps --upgrade --target "$folder" "$@"
}

# need_cuda MAJOR FOLDER: NVRTC and its headers, from NVIDIA's wheels.
need_cuda() {
  if (($1 == 13)); then
    need_wheels "$2" nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 \
      nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85
  else
    need_wheels "$2" nvidia-cuda-nvrtc-cu12==12.4.127 nvidia-cuda-runtime-cu12==12.4.127 \
      nvidia-cuda-nvcc-cu12==12.4.131
  fi
}
