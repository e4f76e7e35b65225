# shellcheck shell=sh disable=SC2154,SC2034
# A part of the runner: this container is one of several workers of one run.

# Whichever worker comes first moves another launch's folder aside, while the others wait.
sweep_mark_folder_in_turn() {
  sweep_lock=$SWEEP_RUN_DIR.claim-$sweep_gang
  sweep_set_deadline 120
  until sweep_is_ours "$SWEEP_RUN_DIR/.sweep-launch"; do
    sweep_read_clock
    if mkdir "$sweep_lock" 2>/dev/null; then
      sweep_mark_folder
      sweep_status=$?
      rm -r "$sweep_lock"
      return $sweep_status
    elif [ "$sweep_clock" -gt "$sweep_deadline" ]; then
      echo "sweep: cannot make $sweep_lock" >&2
      return 1
    fi
    sleep 0.1 2>/dev/null || sleep 1
  done
}

# Leaves this worker's $record for the others, and replaces it with the run's, if that is known by now. A failure comes
# before the endings that it has caused, a success takes that of every worker, and the metrics are worker 0's.
sweep_agree_on_record() {
  echo "$sweep_gang $record" >"$SWEEP_RUN_DIR/.sweep-worker-$SWEEP_WORKER"
  worker=0 successes=0 first='' failure='' other=''
  while [ $worker -lt "$SWEEP_WORKERS" ]; do
    if read -r gang line <"$SWEEP_RUN_DIR/.sweep-worker-$worker" && [ "$gang" = "$sweep_gang" ]; then
      [ $worker != 0 ] || first=$line
      case ${line#* * } in
      failed* | timeout*) failure=${failure:-$line} ;;
      succeeded*) successes=$((successes + 1)) ;;
      *) other=$line ;;
      esac
    fi
    worker=$((worker + 1))
  done
  record=${failure:-${other:-$first}}
  record=${record%% metrics *}
  case $first in *' metrics '*) record="$record metrics ${first#* metrics }" ;; esac
  [ -n "$failure$other" ] || [ $successes = "$SWEEP_WORKERS" ]
}

# EXIT CODE for a cancel, which keeps the Job from deleting the other workers with their logs.
# A worker never retries alone, and never skips its part because another has finished its own.
sweep_join_workers() {
  sweep_cancel_code=$1 sweep_retries=0 sweep_hook_exit=sweep_leave_workers
  eval "set -- \$sweep_about_${sweep_runs# }"
  eval "sweep_about_$1='$1 $2 $3 $4 $5 $6 $7 $(($8 + sweep_restart)) $9'"
  # The workers that have started together. Those of an earlier start may have left records in the run's folder.
  sweep_gang=$sweep_token.$sweep_round.$sweep_restart sweep_keeps=''
}

sweep_leave_workers() {
  # shellcheck disable=SC2086 # the list has one number, and a space
  sweep_select $sweep_runs
  [ "$run_ending" != cancelled ] || [ -z "$run_started" ] || sweep_exit_code=$sweep_cancel_code
}
