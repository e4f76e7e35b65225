# shellcheck shell=sh disable=SC2154,SC2086,SC2034
# A part of the runner: follows the files that a run writes its metrics to, and puts their values in the run's pipe.
#
# The plan sets sweep_scanners. Each is a function that takes a mode and folders, reads from stdin what it knew at its
# last call, prints what it knows now, and writes orders for the filter to descriptor 6. The modes are `before` the run,
# `during` it, and after it has `failed` or `succeeded`.

sweep_need_tools_for_files() {
  [ -n "$sweep_awk" ] || sweep_give_up no-awk "sweep: metrics from files need awk, and stdbuf or busybox"
  [ -z "$sweep_events_py" ] || sweep_python=$(PATH=$sweep_path; command -v python3) ||
    sweep_give_up no-python "sweep: metrics from TensorBoard or W&B need python3"
}

# What is there before the run is another run's, or another attempt's.
sweep_follow_files() {
  set -- "$SWEEP_RUN_DIR"
  # In a working folder that neighbours share, no one can tell whose a file is.
  [ "$PWD" = / ] || { [ -n "$sweep_has_neighbours" ] && [ -z "$sweep_own_code" ]; } || set -- "$@" "$PWD"
  true >"$sweep_pipe.following" && sweep_scan before "$@" 6>/dev/null || return
  [ $# = 1 ] || [ -n "$sweep_is_container$sweep_own_code" ] || sweep_detect_shared_folder
  sweep_scan_until_the_end "$@" 6>"$sweep_pipe" 2>/dev/null &
  sweep_follower_id=$!
}

# On this machine, the runs of other launches may work in the same folder. Each leaves a note of its own, and marks those
# of the others.
sweep_detect_shared_folder() {
  sweep_note=${sweep_input%/*/*/*}/.working-$sweep_waiter_id
  echo "$PWD" >"$sweep_note"
  for sweep_word in "${sweep_note%-*}"-*[0-9]; do
    if [ "$sweep_word" = "$sweep_note" ] || [ "$(cat "$sweep_word")" != "$PWD" ]; then continue; fi
    if kill -0 "${sweep_word##*-}"; then true >"$sweep_word.shared" && true >"$sweep_note.shared"; else rm -f "$sweep_word"; fi
  done
}

sweep_scan() {
  for sweep_scanner in $sweep_scanners; do
    eval "sweep_known=\$sweep_known_to_$sweep_scanner"
    sweep_known=$(printf '%s\n' "$sweep_known" | { export LC_ALL=C sweep_marker=sweep$$ sweep_keeps && $sweep_scanner "$@"; }) || return
    eval "sweep_known_to_$sweep_scanner=\$sweep_known"
  done
}

# It scans every three seconds, or less often if that would take over a twentieth of the time.
sweep_scan_until_the_end() {
  sweep_set_deadline 1
  while [ -e "$sweep_pipe.following" ] && kill -0 $sweep_waiter_id; do
    sweep_read_clock
    if [ $sweep_clock -ge $sweep_deadline ]; then
      sweep_began=$sweep_clock
      sweep_scan during "$@"
      sweep_read_clock
      sweep_set_deadline $((3 + (sweep_clock - sweep_began) / 5))
    fi
    sleep 1
  done
  if [ -e "$sweep_pipe.succeeded" ]; then sweep_scan succeeded "$@"; else sweep_scan failed "$@"; fi
}

# The file is renamed, which a full disk allows, and which keeps the time at which the attempt began.
sweep_finish_following() {
  if [ $sweep_status = 0 ]; then sweep_outcome=succeeded; else sweep_outcome=failed; fi
  mv "$sweep_pipe.following" "$sweep_pipe.$sweep_outcome" || rm -f "$sweep_pipe.following"
  wait $sweep_follower_id || sweep_order_filter "$sweep_pipe" doubt
  [ -n "$sweep_note" ] || return 0
  [ ! -e "$sweep_note.shared" ] || sweep_order_filter "$sweep_pipe" shared
  rm -f "$sweep_note" "$sweep_note.shared"
}

# The plan defines sweep_find_tables, which takes a folder and what `find` is to do with each file that may match.
sweep_scan_tables() {
  sweep_mode=$1
  shift
  {
    cat
    for sweep_folder; do
      printf 'folder %s\n' "$sweep_folder"
      sweep_find_tables "$sweep_folder" -exec wc -c {} +
      case $sweep_mode in failed | succeeded) sweep_find_tables "$sweep_folder" -newer "$sweep_pipe.$sweep_mode" -print ;; esac
    done
    echo "mode $sweep_mode"
  } | { awk "$sweep_scan_awk$sweep_n$sweep_tables_awk" 2>&1 >&6; }
}

sweep_scan_events() { "$sweep_python" -I -S -c "$sweep_events_py" "$sweep_wanted_events" "$@"; }
