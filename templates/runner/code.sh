# shellcheck shell=sh disable=SC2154,SC2034,SC2086
# A part of the runner: puts the code in place, before `setup`.
# The image's own code must never run in its stead, so any failure here is fatal.

sweep_enter() { cd "./$1" || sweep_give_up no-workdir "the code has no folder $1"; }

sweep_start_empty() {
  mkdir "$sweep_work/code" || exit
  cd "$sweep_work/code" || exit
}

# FILE: prints the snapshot. A cluster has it in pieces instead, whose names match sweep_snapshot_pieces.
sweep_read_snapshot() {
  if [ -n "$sweep_snapshot_pieces" ]; then cat $sweep_snapshot_pieces; else cat "$1"; fi
}

# SHA-256 FILE
sweep_matches() {
  for sweep_tool in sha256sum gzip tar; do
    command -v $sweep_tool >/dev/null || sweep_give_up no-unpack "the image has no $sweep_tool"
  done
  [ "$(sweep_read_snapshot "$2" | sha256sum | cut -c1-64)" = "$1" ]
}

# SHA-256 FILE
sweep_unpack() {
  sweep_matches "$@" || sweep_give_up bad-snapshot "the code snapshot is damaged"
  sweep_start_empty
  sweep_read_snapshot "$2" | gzip -dc | tar -xf - || sweep_give_up no-unpack "cannot unpack the code snapshot"
}

# FOLDER: has the attempt start there, beneath its run's folder. A word of the command that names a file of the code then
# becomes that file's whole path.
sweep_enter_run_folder() {
  export SWEEP_CODE_DIR="$PWD"
  mkdir -p "$SWEEP_RUN_DIR/$1" && cd "$SWEEP_RUN_DIR/$1" || return
  sweep_own_code=$PWD
  # shellcheck disable=SC2016 # the hook expands them
  sweep_add_hook exec 'for sweep_word; do
    shift
    case $sweep_word in /*) ;; *) [ ! -f "$SWEEP_CODE_DIR/$sweep_word" ] || sweep_word=$SWEEP_CODE_DIR/$sweep_word ;; esac
    set -- "$@" "$sweep_word"
  done'
}

# The runs of this machine start in the project as it is then, which need not be as it was at the launch.
sweep_check_code() {
  [ -s "$sweep_input/code.sha256" ] || return 0
  sha256sum -c "$sweep_input/code.sha256" >/dev/null
  sweep_status=$?
  [ $sweep_status != 127 ] || { shasum -a 256 -c "$sweep_input/code.sha256" >/dev/null; sweep_status=$?; }
  [ $sweep_status != 1 ] || sweep_tell "edited $sweep_run"
}
