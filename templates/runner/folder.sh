# shellcheck shell=sh disable=SC2154,SC2086,SC2034,SC3043
# A part of the runner, for sweeps with `output`: decides whose a run's folder is, and copies the run's log into it.
#
#   .sweep-launch     the launch that has the folder
#   .sweep-succeeded  a run has succeeded in it, so no other launch may use it
#   ../.ID.lease      `LAUNCH SECONDS going`, or `stops`. It is renewed every five seconds while the run is under way

sweep_claim_folder() {
  sweep_hindrance=no-folder
  mkdir -p "$sweep_dirs" && sweep_take_lease "$sweep_dirs/.$SWEEP_RUN_ID.lease" || return
  if [ -z "$sweep_gang" ]; then sweep_mark_folder; else sweep_mark_folder_in_turn; fi || return
  sweep_hindrance='' sweep_log_copy=$sweep_pipe.copy
  # What it says of an earlier attempt must not stay.
  [ -n "$sweep_gang" ] && [ $SWEEP_WORKER != 0 ] ||
    sweep_write_description "$sweep_running" || rm -f "$SWEEP_RUN_DIR/sweep-run.json"
  mkfifo "$sweep_log_copy"
}

# FILE. A lease that another launch holds is watched, and taken over if nothing renews it. The holder's time only
# spares that wait where it is long past, so the two clocks need not agree.
sweep_take_lease() {
  local holder time state known=''
  sweep_set_deadline 20
  until (set -C && true >"$1") 2>/dev/null || [ ! -e "$1" ]; do
    holder='' time='' state=''
    read -r holder time state <"$1"
    [ "$holder" != "$sweep_token" ] || break
    case $time in 0* | *[!0-9]*) time='' ;; esac
    if [ -n "$known" ] && [ "${time:-$known}" != "$known" ]; then
      if [ "$state" = going ]; then
        sweep_hindrance=folder-in-use
        echo "sweep: the launch ${holder%%.*} has this run under way in $SWEEP_RUN_DIR" >&2
        return 1
      fi
      sweep_set_deadline 20
    fi
    known=${time:-$known}
    sweep_read_clock
    if [ $sweep_clock -gt $sweep_deadline ] || [ "${known:-9999999999}" -lt $(($(date +%s) - 600)) ]; then
      rm -f "$1" || return
    else
      sleep 0.2 2>/dev/null || sleep 1
    fi
  done
  echo "$sweep_token $(date +%s) going" 1<>"$1" || { rm -f "$1" && false; }
}

# FILE: whether this launch is its first word.
sweep_is_ours() {
  local owner rest
  [ -f "$1" ] && read -r owner rest <"$1" && [ "$owner" = "$sweep_token" ]
}

sweep_renew_leases_if_due() {
  local index state leases=''
  [ -z "$sweep_is_renewing" ] && [ $((sweep_clock - sweep_renewed_at)) -ge 500 ] || return 0
  for index in $sweep_active; do
    sweep_select $index
    state=going
    [ -z "$run_ending" ] || state=stops
    leases="$leases $run_id:$state"
  done
  sweep_is_renewing=1 sweep_renewed_at=$sweep_clock
  sweep_order "sweep_renew_leases $leases &"
}

# ID:STATE...: each is written in place, which a full disk allows.
sweep_renew_leases() {
  sweep_now=$(date +%s)
  for sweep_word; do
    sweep_lease=$sweep_dirs/.${sweep_word%:*}.lease
    ! sweep_is_ours "$sweep_lease" || echo "$sweep_token $sweep_now ${sweep_word#*:}" 1<>"$sweep_lease"
  done
  sweep_tell renewed
}

sweep_on_renewed() { sweep_is_renewing=''; }

# A run that starts afresh must not resume from what another launch has left. Nor may any run write over a success of
# which this launch knew nothing.
sweep_mark_folder() {
  ! sweep_is_ours "$SWEEP_RUN_DIR/.sweep-launch" || return 0
  if [ -d "$SWEEP_RUN_DIR" ] && { [ $sweep_starts_afresh = 1 ] || [ -e "$SWEEP_RUN_DIR/.sweep-succeeded" ]; }; then
    mv "$SWEEP_RUN_DIR" "$SWEEP_RUN_DIR.before-$SWEEP_LAUNCH_ID-$(date +%s)" || {
      echo "sweep: $SWEEP_RUN_DIR has the files of another launch, and cannot be moved aside" >&2
      return 1
    }
  fi
  # A full disk would leave the mark empty, and the next attempt would move this one's checkpoints aside.
  mkdir -p "$SWEEP_RUN_DIR" && echo "$sweep_token" >"$SWEEP_RUN_DIR/.sweep-launch"
}

# Leaves the selected run's ending in its folder, unless that is another launch's. A run may have removed the mark.
sweep_close_folder() (
  trap '' TERM HUP INT
  sweep_run=$run
  eval "sweep_describe_run \$sweep_about_$run"
  sweep_compose_record $run_ending
  record=$run_record$run_usage${run_metrics:+ metrics $run_metrics} mark=$SWEEP_RUN_DIR/.sweep-launch
  if sweep_is_ours "$mark" || { [ ! -e "$mark" ] && [ -n "$run_leader" ] && echo "$sweep_token" >"$mark"; }; then
    [ -z "$sweep_gang" ] || sweep_agree_on_record || exit
    case $record in "#sweep/1 run=$run succeeded "*) sweep_keep_success "$record" ;; esac
    sweep_name=$SWEEP_RUN_NAME
    sweep_write_description "$record" || sweep_pass_on "sweep: how the run has ended could not be written to its sweep-run.json"
  fi
  ! sweep_is_ours "$sweep_dirs/.$run_id.lease" || rm -f "$sweep_dirs/.$run_id.lease"
)

# RECORD: a container that replaces this one reads it, and does not repeat the run. On a full disk the mark is empty,
# which is enough to keep other launches out.
sweep_keep_success() {
  printf '%s\n' "$sweep_token.$sweep_round.$run;" "$1" >"$SWEEP_RUN_DIR/.sweep-succeeded.new"
  mv -f "$SWEEP_RUN_DIR/.sweep-succeeded.new" "$SWEEP_RUN_DIR/.sweep-succeeded"
}

# Opens descriptor 7 for the filter. An attempt that was killed may have left half a line, so a newline comes first.
sweep_begin_log_copy() {
  sweep_log_file=$SWEEP_RUN_DIR/sweep-run.log
  [ -z "$sweep_gang" ] || [ $SWEEP_WORKER = 0 ] || sweep_log_file=$SWEEP_RUN_DIR/sweep-run.worker-$SWEEP_WORKER.log
  sweep_gap=''
  [ ! -s "$sweep_log_file" ] || sweep_gap=$sweep_n
  sweep_copy_log <"$sweep_log_copy" &
  sweep_copier_id=$!
  exec 7>"$sweep_log_copy"
  printf '%s\n' "$sweep_gap#sweep-log/1 launch=$sweep_token" "$sweep_running" >&7
}

# After its first failure nothing more is written, so an attempt whose last line is there has all of them.
sweep_copy_log() {
  sweep_fault=$(cat 2>&1 >>"$sweep_log_file") && return
  sweep_pass_on "sweep: the rest of this log is not kept in the run's folder. $sweep_fault" >&4
  cat >/dev/null
}

sweep_end_log_copy() {
  echo '#sweep-log/1 end' >&7
  exec 7>&-
  wait $sweep_copier_id
  rm -f "$sweep_log_copy"
}
