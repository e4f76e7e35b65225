# shellcheck shell=bash
# What the test and benchmark scripts share. `start_cluster` must be called from the repository's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sweep-tests

# apt_install PACKAGE...: the package lists are fetched once for a script and those that it starts.
apt_install() {
  [[ -n ${SWEEP_TEST_APT_UPDATED:-} ]] || apt-get update -qq
  export SWEEP_TEST_APT_UPDATED=1
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 "$@"
}

# use_python NAME REQUIREMENTS...: sets $python to an interpreter that has those packages.
use_python() {
  local venv=$cache/$1 wanted file
  shift
  wanted=$(cat "$@")
  if [[ $(cat "$venv/requirements" 2>/dev/null) != "$wanted" ]]; then
    python3 -m venv --clear "$venv"
    for file; do "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$file"; done
    echo "$wanted" >"$venv/requirements"
  fi
  # shellcheck disable=SC2034 # it is for the caller
  python=$venv/bin/python
}

background_jobs=() background_logs=()

# start_background COMMAND...: runs a command beside the caller, and holds back its output.
start_background() {
  local log
  log=$(mktemp)
  # Without the trap, the command and all that it starts would ignore Ctrl-C.
  (trap - INT QUIT && "$@") &>"$log" &
  background_jobs+=("$!") background_logs+=("$log")
}

# Waits for all those commands and prints their output. It fails if any of them has.
finish_background() {
  local status=0 index
  for index in "${!background_jobs[@]}"; do
    wait "${background_jobs[index]}" || status=$?
    cat "${background_logs[index]}"
    rm "${background_logs[index]}"
  done
  background_jobs=() background_logs=()
  return "$status"
}

# start_cluster --node|--no-node: sets $kubeconfig, puts kubectl on PATH, and stops the cluster when the script ends.
start_cluster() {
  cluster_folder=$(mktemp -d /tmp/sweep.XXXXXX)
  trap 'tests/cluster down "$cluster_folder/cluster"; rmdir "$cluster_folder"' EXIT
  export CLUSTER_TOOLS=${CLUSTER_TOOLS:-$HOME/.cache/sweep-cluster}
  tests/cluster up "$cluster_folder/cluster" "$@" >/dev/null
  PATH=$CLUSTER_TOOLS/bin:$PATH
  # shellcheck disable=SC2034 # it is for the caller
  kubeconfig=$cluster_folder/cluster/kubeconfig
}
