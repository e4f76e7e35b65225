# shellcheck shell=sh disable=SC2154,SC2034
# A part of the runner, for Vertex AI. That service starts a container again after any exit code but 0,
# even as it shuts the job down, and starts the whole job again after four of them.
# `src/targets/vertex/journal.rs` reads the `#sweep-job/1` lines.

# Cloud Logging does not rotate, and every repeat has to be read. So only the values of [metrics] are said again,
# and after ten minutes only in every tenth.
sweep_repeat_sparingly() {
  sweep_minutes=$((${sweep_minutes:-0} + 1))
  [ $((sweep_minutes < 10 || sweep_minutes % 10 == 0)) = 0 ] || sweep_repeat_values
}

# CODE: how a further start on this machine must end, or nothing if it is to do the runs.
# Of the two places, the first outlives the container's own files.
sweep_leave_word() {
  for sweep_file in /dev/shm/sweep-job "$sweep_input/../word"; do echo "$sweep_key $1" >"$sweep_file"; done
} 2>/dev/null

sweep_leave() {
  sweep_code=$?
  case $sweep_code in 6 | 11 | 134 | 139) sweep_code=1 ;; esac
  if [ -n "$sweep_is_stopped" ] && [ $sweep_code = 143 ]; then
    sweep_leave_word ''
    echo "#sweep-job/1 stopped"
  else
    sweep_leave_word $sweep_code
    [ -z "$sweep_report" ] || [ $sweep_code = 0 ] || echo "$sweep_key $sweep_code" >"$sweep_report.exit"
    echo "#sweep-job/1 exit=$sweep_code"
  fi
  exit $sweep_code
}

# NUMBER [SNAPSHOT]: this container's number in its round, and the code in base64.
sweep_arrive() {
  sweep_path=$PATH PATH=$sweep_tools sweep_key=$sweep_token.$sweep_round.$1.$sweep_job
  [ -z "$sweep_keeps" ] || sweep_report=$sweep_dirs/.sweep-jobs/$sweep_key
  for sweep_file in ${sweep_report:+"$sweep_report.exit"} /dev/shm/sweep-job "$sweep_input/../word"; do
    if [ -s "$sweep_file" ] && read -r sweep_line sweep_code <"$sweep_file" && [ "$sweep_line" = "$sweep_key" ]; then
      [ -z "$sweep_code" ] || exit "$sweep_code"
    fi
  done
  sweep_code=
  rm -rf "$sweep_work"
  mkdir -p "$sweep_input" ${sweep_report:+"${sweep_report%/*}"}
  # Only a kill, as for lack of memory, leaves this standing.
  sweep_leave_word 137
  trap sweep_leave EXIT
  sweep_hook_minute=sweep_repeat_sparingly
  echo "#sweep-job/1 started"
  # What failed before a preemption may be running in a retry by now, in the same folder.
  if [ -s "$sweep_report" ]; then
    # shellcheck disable=SC2046 # one word for each run
    sweep_cancel $(sed -n -e 's/^#sweep.1 run=\([0-9]*\) failed .*/\1/p' -e 's/^#sweep.1 run=\([0-9]*\) timeout .*/\1/p' "$sweep_report")
  fi
  [ -z "$2" ] || printf %s "$2" | base64 -d >"$sweep_input/code.tar.gz"
  PATH=$sweep_path
}
