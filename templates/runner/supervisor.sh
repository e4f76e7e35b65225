# shellcheck shell=sh disable=SC2154,SC2086,SC2034,SC3043
# The supervisor: the one process that decides what starts and how each run has ended. It reads one event after the
# other from descriptor 5, and keeps all that it knows in its variables, so no outcome rests on a write to a disk.
#
# An event is a line `NAME ARGUMENTS`, which `sweep_on_NAME` handles.

# ORDER: has the starter run it.
sweep_order() { printf %s "$1$sweep_n" >&6; }

# Sets sweep_clock to the hundredths of a second since the runner began. No clock that can be set is used where there is
# another. A step back, or a long one forward, means that the clock was set or that the machine slept.
sweep_read_clock() {
  if [ -r /proc/uptime ] && read -r sweep_reading _ </proc/uptime; then
    sweep_reading=$((${sweep_reading%.*} * 100 + 1${sweep_reading#*.} - 100))
  else
    sweep_reading=$(($(date +%s) * 100))
  fi
  sweep_step=$((sweep_reading - ${sweep_last_reading:-$sweep_reading})) sweep_last_reading=$sweep_reading
  sweep_clock=$((sweep_clock + (sweep_step < 0 || sweep_step > 30000 ? 100 : sweep_step)))
}

sweep_supervise() {
  local event
  while [ $sweep_phase != over ]; do
    if read -r event <&5; then
      set -f
      set -- $event
      set +f
      event=$1
      shift
      sweep_read_clock
      "sweep_on_$event" "$@"
    elif [ -z "$sweep_has_new_signal" ]; then
      # All other processes of the runner were killed.
      return
    fi
    [ -z "$sweep_has_new_signal" ] || { sweep_has_new_signal='' && sweep_stop_what_must_stop; }
    [ $sweep_phase != work ] || [ "$sweep_active" != ' ' ] || sweep_end_if_idle
  done
}

sweep_on_tick() {
  local index
  sweep_look_in_inbox
  for index in $sweep_active; do
    sweep_select $index
    sweep_check_run
  done
  sweep_sample_if_due
  eval "$sweep_hook_tick"
  if [ $((sweep_clock - sweep_repeated_at)) -ge 6000 ]; then
    # Release 0.1 rings no bell when it cancels.
    sweep_repeated_at=$sweep_clock sweep_last_bells=''
    eval "$sweep_hook_minute"
  fi
  [ -z "$sweep_last_filter" ] || kill -0 $sweep_last_filter || sweep_phase=over
  # The first process of a container inherits all orphans, and an old dash buries them only while it waits for a child.
  [ $$ != 1 ] || (:)
}

sweep_look_in_inbox() {
  local count=$sweep_count
  [ $sweep_phase = setup ] || [ $sweep_phase = work ] && sweep_bell_has_rung || return 0
  sweep_read_inbox
  # Runs with no record would be started elsewhere too, so they must not start here.
  [ $sweep_count = $count ] || sweep_say_who_waits || sweep_end_waiting_runs unprepared
  sweep_stop_what_must_stop
  [ $sweep_count = $count ] || [ $sweep_phase = setup ] || sweep_start_waiting_runs
}

sweep_stop_what_must_stop() {
  local index
  sweep_end_waiting_runs ${sweep_is_stopped:+stopped}
  for index in $sweep_active; do
    sweep_select $index
    sweep_check_run
  done
  # `setup` has nothing to save, and may ignore TERM.
  [ $sweep_phase != setup ] || [ -n "$sweep_waiting" ] || kill -KILL $sweep_starter_id
}

# Signals the selected run if it has to stop: TERM, and after the grace time KILL. CONT wakes one that has stopped itself.
sweep_check_run() {
  local watched=$run_filter
  [ -n "$run_leader" ] || return 0
  case $run_awaited in *exited*) watched=$run_waiter ;; esac
  # If all is well, the event that is awaited is in the pipe already, and so comes before this one.
  kill -0 $watched || sweep_order "sweep_tell 'vanished $run $watched' &"
  case $run_awaited in *exited*) ;; *) return 0 ;; esac
  if [ -n "$run_ending" ]; then
    [ $sweep_clock -le $run_deadline ] || sweep_signal KILL
    return
  fi
  [ $sweep_timeout = 0 ] || [ $((sweep_clock - run_started_by_clock)) -le $((sweep_timeout * 100)) ] || run_ending=timeout
  [ -z "$sweep_is_stopped" ] || run_ending=stopped
  ! sweep_is_cancelled $run || run_ending=cancelled
  [ -n "$run_ending" ] || return 0
  run_deadline=$((sweep_clock + sweep_grace * 100))
  sweep_save
  sweep_signal TERM
  sweep_signal CONT
}

sweep_signal() { kill -$1 -$run_leader || kill -$1 $run_leader; }

# The time between samples of memory is a quarter of the youngest run's age, and at most ten seconds.
sweep_sample_if_due() {
  local index slot slots runs='' waited=$((sweep_clock - sweep_sampled_at))
  [ -n "$sweep_awk" ] && [ -r /proc/self/stat ] && [ -z "$sweep_is_sampling" ] || return 0
  [ $((4 * waited)) -ge $((sweep_sampled_at - sweep_last_start)) ] || [ $waited -ge 1000 ] || return 0
  for index in $sweep_active; do
    sweep_select $index
    slots=''
    [ $run_need != $sweep_whole_slot ] || [ $sweep_gpu_thousandths != 1000 ] || for slot in $run_slots; do slots=$slots,$slot; done
    [ -z "$run_leader" ] || runs="$runs $run:$run_leader:${slots#,}"
  done
  [ -n "$runs" ] || return 0
  sweep_is_sampling=1 sweep_sampled_at=$sweep_clock
  sweep_order "sweep_sample $runs &"
}

sweep_on_sampled() { sweep_is_sampling=''; }

# RUN KIB MIB MIB_OF_A_DEVICE
sweep_on_usage() {
  sweep_select $1
  [ -n "$run_awaited" ] || return 0
  [ $2 -le ${run_memory:-0} ] || run_memory=$2
  [ $3 = - ] || [ $3 -le ${run_gpu_memory:-0} ] || run_gpu_memory=$3 run_device_size=$4
  sweep_compose_usage
  sweep_save
}

sweep_on_setting_up() {
  sweep_starter_id=$1
  sweep_look_in_inbox
  sweep_stop_what_must_stop
}

sweep_on_obstacle() { sweep_obstacle=:$1; }

sweep_on_ready() {
  sweep_look_in_inbox
  sweep_phase=work sweep_idle_since=$sweep_clock
  sweep_end_waiting_runs ${sweep_is_stopped:+stopped}
  sweep_start_waiting_runs
  sweep_say_who_waits
}

# EXIT_CODE FILTER: the id of the filter of `setup`, which still has lines to pass on.
sweep_on_starter_ended() {
  [ -z "$sweep_is_stopped" ] || sweep_end_waiting_runs stopped
  [ $sweep_phase != setup ] || sweep_end_waiting_runs unprepared$sweep_obstacle $1
  sweep_phase=closing sweep_last_filter=$2
}

# Runs that are handed over after this last look get no record, which is how the client knows that they never started.
sweep_end_if_idle() {
  [ -n "$sweep_is_stopped$sweep_is_cancelled_all$sweep_is_dismissed" ] ||
    [ $((sweep_clock - sweep_idle_since)) -ge $((sweep_linger * 100)) ] || return 0
  sweep_look_in_inbox
  [ "$sweep_active" = ' ' ] || return 0
  sweep_phase=closing
  sweep_order exit
}

sweep_start_attempt() {
  run_attempt=$((run_attempt + 1)) run_started=$(date +%s) run_started_by_clock=$sweep_clock sweep_last_start=$sweep_clock
  run_awaited='exited cleared filtered' run_seconds='' run_exit_code='' run_leader='' run_ending='' run_deadline='' run_log='' run_metrics=''
  run_cpu=''
  sweep_compose_record running
  sweep_save
  sweep_say "$run_record"
  sweep_order "sweep_fork sweep_attempt $run $run_attempt $run_started $run_slots || sweep_tell 'unprepared $run'"
}

# RUN, and the ids of its first process, of the one that waits for that, and of its filter.
sweep_on_started() {
  sweep_select $1
  run_leader=$2 run_waiter=$3 run_filter=$4
  sweep_save
  sweep_check_run
}

# RUN EXIT_CODE USER_TIME SYSTEM_TIME. A run that was told to stop has not succeeded, whatever its exit code.
sweep_on_exited() {
  sweep_select $1
  case $run_awaited in *exited*) ;; *) return ;; esac
  run_exit_code=$2
  [ $# != 4 ] || sweep_add_processor_time $3 $4
  if [ -z "$run_ending" ]; then
    run_ending=failed
    [ $2 != 0 ] || run_ending=succeeded
    # A scheduler may signal the runs as it signals the runner.
    [ -z "$sweep_is_stopped" ] || run_ending=stopped
  fi
  sweep_clear_attempt
}

# TIME...: as in 1m2.50s. Adds them to run_cpu, in hundredths of a second.
sweep_add_processor_time() {
  local time part
  for time; do
    part=${time#*[.,]}
    part=${part%s}0
    time=${time%[.,]*}
    run_cpu=$((run_cpu + ${time%m*} * 6000 + ${time#*m} * 100 + 1${part%"${part#??}"} - 100))
  done
}

sweep_clear_attempt() {
  local grace=$sweep_grace
  run_seconds=$(((sweep_clock - run_started_by_clock + 50) / 100)) run_elapsed=$((run_elapsed + sweep_clock - run_started_by_clock))
  [ -z "$run_deadline" ] || grace="$(((run_deadline - sweep_clock + 99) / 100)) told"
  if [ -n "$run_leader" ]; then
    sweep_order "sweep_clear $run $run_attempt $run_leader $grace &"
  else
    run_awaited=${run_awaited%cleared*}${run_awaited#*cleared}
  fi
  sweep_cross_off exited
}

# RUN, and `cut` if a process that may have had lines of it had to be stopped.
sweep_on_cleared() {
  sweep_select $1
  [ $2 != cut ] || run_log='cut'
  sweep_cross_off cleared
}

# RUN, whether its log is `whole` or `cut`, and its metrics. The last filter to end is that of `setup`.
sweep_on_filtered() {
  [ $1 != setup ] || { sweep_phase=over; return; }
  sweep_select $1
  [ "$run_log" = cut ] || run_log=$2
  shift 2
  run_metrics=$*
  case $run_awaited in
  *exited*)
    # The pipe has closed and nobody has told of an exit, so the process that waited for the run was killed.
    run_awaited='exited cleared' run_ending=lost
    sweep_clear_attempt
    ;;
  *) sweep_cross_off filtered ;;
  esac
}

# RUN PROCESS: that process is gone. If it is still awaited, whoever should have told of it was killed.
sweep_on_vanished() {
  sweep_select $1
  case $2,$run_awaited in
  "$run_waiter",*exited*) run_ending=lost && sweep_clear_attempt ;;
  "$run_filter",*filtered*) sweep_on_filtered $1 cut ;;
  esac
}

sweep_on_edited() {
  sweep_select $1
  run_is_edited=1
  sweep_save
}

# RUN [OBSTACLE]
sweep_on_unprepared() {
  sweep_select $1
  run_awaited='' run_ending=unprepared${2:+:$2}
  sweep_finish_attempt
}

# EVENT: an attempt is over when its run has exited, what it left behind is gone, and its last line is in the log.
sweep_cross_off() {
  case $run_awaited in *$1*) run_awaited=${run_awaited%"$1"*}${run_awaited#*"$1"} ;; *) return ;; esac
  case $run_awaited in *[!\ ]*) sweep_save ;; *) run_awaited='' && sweep_finish_attempt ;; esac
}

sweep_finish_attempt() {
  case $run_ending in failed | timeout)
    if [ $((run_attempt - run_earlier_attempts)) -le $sweep_retries ]; then
      [ -z "$sweep_is_stopped" ] || run_ending=stopped
      ! sweep_is_cancelled $run || run_ending=cancelled
      case $run_ending in failed | timeout) sweep_start_attempt && return ;; esac
    fi
    ;;
  esac
  sweep_compose_last_usage
  eval "$sweep_hook_ended"
  sweep_end_run $run_ending
  sweep_change_slots -
  sweep_active="${sweep_active% "$run" *} ${sweep_active#* "$run" }" sweep_idle_since=$sweep_clock
  [ $sweep_phase != work ] || [ -n "$sweep_is_stopped" ] || { sweep_look_in_inbox; sweep_start_waiting_runs; }
}

# If any run has no ending by now, the starter was killed.
sweep_end_lost_runs() {
  local index
  for index in $sweep_active; do
    sweep_select $index
    [ -z "$run_leader" ] || sweep_signal KILL
    run_ending=lost
    eval "$sweep_hook_ended"
    sweep_end_run lost
  done
  sweep_end_waiting_runs lost
}

# The exit code outlives the pod. For up to five runs, 64 plus a bit for each tells which did not succeed.
sweep_choose_exit_code() {
  local index bit=1
  sweep_exit_code=0
  for index in $sweep_runs; do
    sweep_select $index
    [ $run_ending != stopped ] || { sweep_exit_code=143; return; }
    [ $run_ending = succeeded ] || sweep_exit_code=$((sweep_count > 5 ? 96 : sweep_exit_code | 64 | bit))
    bit=$((bit * 2 % 64))
  done
}
