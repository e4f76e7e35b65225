# shellcheck shell=sh disable=SC2154,SC2086,SC2317
# A Slurm job's batch script: it starts the runner, passes Slurm's signals on, and queues the job again at its time
# limit. `src/targets/slurm/scripts.rs` puts the settings and `sweep_start_runner` before it.
#
# In the container's `.records` file it leaves `#sweep-job/1 started JOB HOST` and `#sweep-job/1 exit=CODE CAUSE`,
# which `src/targets/slurm/journal.rs` reads.

sweep_cause='' sweep_child=''
sweep_container=${sweep_array}_$SLURM_ARRAY_TASK_ID
# The plain job id of an array's last task means the whole array.
sweep_task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
sweep_records=$sweep_batch/$sweep_container.records

sweep_mark() { echo "#sweep-job/1 $1" >>"$sweep_records"; }

# Whatever the cause, runs only ever see TERM. Slurm itself signals a step, except for the warning of the time limit.
sweep_stop_runner() {
  [ -n "$sweep_child" ] || return 0
  if [ -z "$sweep_is_a_step" ]; then
    kill -TERM $sweep_child 2>/dev/null
  elif [ $sweep_cause = limit ]; then
    scancel --signal=TERM $sweep_task
  fi
}

trap 'sweep_cause=stopped && sweep_stop_runner' TERM HUP INT
trap '[ -n "$sweep_cause" ] || { sweep_cause=limit && sweep_stop_runner; }' USR1
trap '[ -n "$sweep_cause" ] || { sweep_cause=preempted && sweep_stop_runner; }' USR2

# After `&` a command ignores INT and QUIT, and so would the runs. bash undoes that with `trap`, and GNU's `env` can too.
sweep_exec() {
  trap - INT QUIT
  ! env --default-signal=INT,QUIT true 2>/dev/null || exec env --default-signal=INT,QUIT "$@"
  exec "$@"
}

# Sets sweep_code. A trap runs only between commands and during `wait`, so the runner is in the background.
sweep_run_runner() {
  sweep_earlier_starts=$(grep -cs '#sweep-job/1 started' "$sweep_records")
  sweep_mark "started $sweep_task $(uname -n)" || exit
  sweep_start_runner "sweep_container=$sweep_container sweep_restart=${sweep_earlier_starts:-0} sweep_first_node=$sweep_first_node" &
  sweep_child=$!
  [ -z "$sweep_cause" ] || kill -TERM $sweep_child
  while
    wait $sweep_child
    sweep_code=$?
    kill -0 $sweep_child 2>/dev/null
  do :; done
  sweep_child=''
  [ $sweep_workers = 1 ] || ! sweep_were_workers_stopped || sweep_code=143
}

# A worker that is stopped exits with 0. One may also fail because another was stopped a moment before it.
sweep_were_workers_stopped() {
  [ $sweep_code = 0 ] || { [ -n "$sweep_cause" ]; return; }
  tail -q -n 1 "$sweep_batch/$sweep_container"-*.records | grep -q '^#sweep/1 run=[0-9]* stopped '
}

# The workers of one run all start again if one has failed. The inbox tells a failure from a cancel.
sweep_may_retry() {
  [ $sweep_code = 65 ] && [ -z "$sweep_cause" ] && [ $sweep_retries -gt 0 ] || return
  sweep_retries=$((sweep_retries - 1))
  ! cat "$sweep_batch/$sweep_container"-*.records | grep -q '^#sweep/1 run=[0-9]* cancelled '
}

# SECONDS: waits for Slurm's own TERM.
sweep_await_slurm() {
  while [ "$1" -gt 0 ] && [ "$sweep_cause" != stopped ]; do
    { sleep 1; } 2>/dev/null
    set -- $(($1 - 1))
  done
}

# Slurm may start a job once more after it has ended by itself, as it does with one that was preempted earlier.
sweep_code=$(grep -s '#sweep-job/1 ' "$sweep_records" | sed -n '$s/.*exit=\([0-9]*\) done$/\1/p')
[ -z "$sweep_code" ] || exit "$sweep_code"

cd "${sweep_start_in:-$HOME}" || exit
[ -w "$TMPDIR" ] || unset TMPDIR
[ -z "$sweep_output" ] || mkdir -p "$sweep_output"
sweep_first_node=''
[ $sweep_workers = 1 ] || sweep_first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed q)

# When a preempted job's grace time begins, only its steps are told. So this one does nothing but listen.
if [ -n "$sweep_may_be_preempted" ]; then
  (
    srun --overlap --nodes=1 --ntasks=1 --export=ALL --job-name=preemption sleep 2147483647
    [ $? != 143 ] || kill -USR2 $$
  ) </dev/null >/dev/null 2>&1 &
fi

sweep_run_runner
while sweep_may_retry; do sweep_run_runner; done
[ $sweep_code = 143 ] || { sweep_mark "exit=$sweep_code done"; exit $sweep_code; }

# The runner may have heard of a signal before this script has.
[ -n "$sweep_cause" ] || sweep_await_slurm 2
if [ "$sweep_cause" = limit ] && [ "$(grep -c ' continued$' "$sweep_records")" -lt $sweep_continuations ]; then
  # A requeue would revive a job that has been cancelled, so it is never asked for after a TERM.
  sweep_mark 'exit=143 continued'
  [ "$sweep_cause" = stopped ] || scontrol requeue $sweep_task || sweep_mark 'exit=143 not-requeued'
  sweep_await_slurm 5
else
  sweep_mark "exit=143 ${sweep_cause:-stopped}"
  # Before version 23, Slurm does not requeue a job that ends during its grace time.
  [ "$sweep_cause" != preempted ] || sweep_await_slurm 900
fi
exit 143
