# shellcheck shell=sh disable=SC2154,SC2086,SC2034,SC3043
# What the supervisor says of its runs. `src/model/run/record.rs` reads it.

# LINE: to the log, and to a file that the targets on this machine read. If the disk is full, the reserve makes room.
sweep_say() {
  printf %s "$1$sweep_n"
  printf %s "$1$sweep_n" >>"$sweep_work/records" || {
    true >"$sweep_work/reserve"
    printf %s "$sweep_n$1$sweep_n" >>"$sweep_work/records"
  }
}

# STATE: sets run_record, which has all but the usage and the metrics.
sweep_compose_record() {
  run_record="#sweep/1 run=$run $1 exit=${run_exit_code:--} try=$run_attempt at=${run_started:-0}+${run_seconds:-0}"
  [ "$run_log" != cut ] || run_record="$run_record cut"
  [ -z "$run_is_edited" ] || run_record="$run_record edited"
}

# Sets run_usage to the fields of what the run is known to have used.
sweep_compose_usage() {
  run_usage=${run_cpu:+ cpu=$run_cpu}${run_memory:+ memory=$run_memory}${run_gpu_memory:+ gpu=$run_gpu_memory/$run_device_size}
}

# For a run that has ended, adds its GPU time in milliseconds. Each is charged with the time that the container has
# held its GPUs since the last one ended.
sweep_compose_last_usage() {
  # shellcheck disable=SC2017 # the product would overflow
  local millionths=$((run_need / 1000000 * sweep_gpu_thousandths / 1000 * run_width * sweep_workers))
  local held=$(((sweep_clock - sweep_charged_until) * sweep_gpus_held / 100))
  sweep_compose_usage
  sweep_charged_until=$sweep_clock
  [ $sweep_gpus_held = 0 ] || run_usage="$run_usage gpu_ms=$((millionths * run_elapsed / 100000))/$held"
}

# Prints one record for all runs that wait.
sweep_list_who_waits() {
  local entry runs='' state=queued
  [ $sweep_phase != setup ] || state=starting
  for entry in $sweep_waiting; do runs=$runs,${entry%:*}; done
  [ -z "$runs" ] || printf %s "#sweep/1 runs=${runs#,} $state$sweep_n"
}

sweep_say_who_waits() { [ -z "$sweep_waiting" ] || sweep_say "$(sweep_list_who_waits)"; }

# STATE: the selected run's last record.
sweep_end_run() {
  run_ending=$1
  sweep_compose_record $1
  sweep_say_ending
}

sweep_say_ending() {
  sweep_save
  sweep_say "$run_record$run_usage${run_metrics:+ metrics $run_metrics}"
  [ -z "$sweep_report" ] || sweep_add_to_report
}

# The report outlives the log, but only its last 4,096 bytes are kept. So that every run has room for its state, the
# usage gives way, and then the metrics, the last first.
sweep_add_to_report() {
  local room=$((3900 / sweep_count)) usage="$run_usage" metrics="${run_metrics:+ metrics $run_metrics}"
  [ $((${#run_record} + ${#usage} + ${#metrics})) -le $room ] || usage='' sweep_report_is_shortened=1
  while [ -n "$metrics" ] && [ $((${#run_record} + ${#metrics})) -gt $room ]; do metrics=${metrics% *}; done
  printf %s "$run_record$usage${metrics% metrics}$sweep_n" >>"$sweep_report"
}

# A report that had to be shortened ends with one line for each state, which lists the runs. The client then knows that
# the log has more. So does that of a container which takes more runs, to show which it has not taken.
sweep_sum_up_report() {
  local state index runs ending
  for state in cancelled stopped lost unprepared ${sweep_obstacle:+unprepared$sweep_obstacle} \
    unprepared:folder-in-use unprepared:no-folder timeout failed succeeded; do
    runs=''
    for index in $sweep_runs; do
      eval "ending=\$sweep_ending_of_$index"
      [ "$ending" != "$state" ] || runs=$runs,$index
    done
    [ -z "$runs" ] || printf %s "#sweep/1 runs=${runs#,} $state$sweep_n"
  done >>"$sweep_report"
}

# Logs rotate, so every record is said again each minute, and at the end.
sweep_repeat_records() {
  local index
  [ -n "$sweep_log_rotates" ] || return 0
  for index in $sweep_runs; do
    sweep_select $index
    [ -z "$run_record" ] || printf %s "$run_record again$run_usage${run_metrics:+ metrics $run_metrics}$sweep_n"
  done
  sweep_list_who_waits
}

# The filters have the values so far, and say them in their place among the lines.
sweep_repeat_values() {
  local index
  [ -n "$sweep_metrics_awk" ] || return 0
  for index in $sweep_active; do
    sweep_select $index
    [ -z "$run_leader" ] || sweep_order "sweep_order_filter \"\$sweep_work/$run.$run_attempt\" repeat &"
  done
}

# Where the runs have no folders that last, a command that sees successes leaves their records for a later container.
sweep_read_seen_successes() {
  local record index file="$sweep_input/done-$sweep_first_run"
  [ -s "$file" ] || return 0
  while read -r record; do
    index=${record#*run=}
    index=${index%% *}
    case $index in *[!0-9]*) ;; *) eval "sweep_success_of_$index=\$record" ;; esac
  done <"$file"
}

# Ends the selected run if it has succeeded in an earlier container.
sweep_recall_success() {
  local mark="$sweep_dirs/$run_id/.sweep-succeeded" owner record
  eval "record=\$sweep_success_of_$run"
  if [ -n "$sweep_keeps" ] && [ -f "$mark" ]; then
    { read -r owner && read -r record; } <"$mark" && [ "$owner" = "$sweep_token.$sweep_round.$run;" ] || record=''
  fi
  [ -n "$record" ] || return
  run_ending=succeeded run_record=${record%% metrics *}
  [ "$run_record" = "$record" ] || run_metrics=${record#* metrics }
  sweep_say_ending
}
