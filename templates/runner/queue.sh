# shellcheck shell=sh disable=SC2154,SC2086,SC2034,SC3043
# The container's runs: which wait, and which slots are free. A slot is a GPU, or the whole container if it has none.

# A slot's size, in the units that a run's need is given in.
sweep_whole_slot=1000000000000

# The plan calls this, and so do the runs that are handed over. A run that comes twice is added once.
# INDEX ID FRACTION, what it NEEDs of each slot, the WIDTH in slots, the FIRST slot that the plan gave it, its PORT,
# its EARLIER attempts, and whether to start AFRESH.
sweep_add() {
  eval "$sweep_hook_add"
  eval "[ -z \"\$sweep_about_$1\" ] || return 0; sweep_about_$1='$*'"
  sweep_first_run=${sweep_first_run:-$1} sweep_runs="$sweep_runs $1" sweep_waiting="$sweep_waiting $1:$4" sweep_count=$((sweep_count + 1))
}

# In an Indexed Job, reads this container's line. The arguments are the first line of each shard.
sweep_load() {
  for sweep_word; do [ "$sweep_word" -gt "$JOB_COMPLETION_INDEX" ] || sweep_shard=$sweep_word; done
  eval "$(PATH=$sweep_tools; gzip -dc "$sweep_input/plan-$sweep_shard.gz" | sed -n "$((JOB_COMPLETION_INDEX - sweep_shard + 1)){p;q;}")"
}

# The supervisor works on one run at a time, whose fields it has in run_*.
sweep_fields='attempt started started_by_clock seconds exit_code slots leader waiter filter awaited ending deadline log
  elapsed cpu memory gpu_memory device_size usage metrics record is_edited'

sweep_select() {
  local field
  for field in $sweep_fields; do eval "run_$field=\$sweep_${field}_of_$1"; done
  eval "set -- \$sweep_about_$1"
  run=$1 run_id=$2 run_need=$4 run_width=$5 run_first_slot=$6 run_earlier_attempts=$8
  run_attempt=${run_attempt:-$8}
}

sweep_save() {
  local field
  for field in $sweep_fields; do eval "sweep_${field}_of_$run=\$run_$field"; done
}

# Sets run_slots, if enough are free. The plan's own choice comes first, since only that is known to fit.
sweep_find_slots() {
  local slot=$run_first_slot tried=0 found=0 taken
  run_slots=''
  while [ $found -lt $run_width ]; do
    [ $tried -lt $sweep_slots ] || return
    eval "taken=\$sweep_taken_of_slot_$slot"
    [ $((taken + run_need)) -gt $sweep_whole_slot ] || run_slots="$run_slots $slot" found=$((found + 1))
    slot=$(((slot + 1) % sweep_slots)) tried=$((tried + 1))
  done
}

# SIGN: takes the run's slots, or gives them back.
sweep_change_slots() {
  local slot
  for slot in $run_slots; do eval "sweep_taken_of_slot_$slot=\$((sweep_taken_of_slot_$slot $1 run_need))"; done
}

# Starts each waiting run that has room, in order. A run that does not fit lets smaller ones pass.
sweep_start_waiting_runs() {
  local entry too_large=$((sweep_whole_slot + 1)) still_waiting=''
  for entry in $sweep_waiting; do
    if [ ${entry#*:} -lt $too_large ]; then
      sweep_select ${entry%:*}
      ! sweep_recall_success || continue
      if sweep_find_slots; then
        sweep_change_slots +
        sweep_active="$sweep_active$run "
        sweep_start_attempt
        continue
      fi
      [ $run_width -gt 1 ] || too_large=$run_need
    fi
    still_waiting="$still_waiting $entry"
  done
  sweep_waiting=$still_waiting
}

# STATE [EXIT CODE]: ends every waiting run in that state. Without one, it ends those that are cancelled.
sweep_end_waiting_runs() {
  local entry state still_waiting=''
  for entry in $sweep_waiting; do
    state=$1
    ! sweep_is_cancelled ${entry%:*} || state=cancelled
    if [ -z "$state" ]; then
      still_waiting="$still_waiting $entry"
    else
      sweep_select ${entry%:*}
      run_exit_code=$2
      sweep_recall_success || { sweep_compose_last_usage && sweep_end_run $state; }
    fi
  done
  sweep_waiting=$still_waiting
}
