#!/bin/sh
# Runs one container's runs, on every target. It needs a POSIX sh and the tools that both busybox and a slim Debian
# have, and is faster with awk. `docs/architecture.md` has a picture of its processes.
#
# `src/targets/runner/` puts these files before this one, without their comments and indentation:
#
#   runner/queue.sh       which runs wait, and which slots are free
#   runner/inbox.sh       reads the messages that cancel runs and hand over more
#   runner/supervisor.sh  decides what starts, what stops, and how a run has ended
#   runner/records.sh     what the supervisor says of that
#   runner/attempt.sh     runs `setup`, and starts and clears up each attempt
#   runner/lines.sh       passes a run's output to the log, through `lines.awk`
#
# The arguments, joined, are the plan: shell text that changes the settings and hooks below, calls sweep_add for each
# run and defines sweep_run_INDEX. It also holds the other files in `runner/`, if the sweep needs them.
#
# shellcheck disable=SC2154,SC2034,SC2086 # the files share their variables, and lists are split on purpose

# An inherited SHELLOPTS may have set these.
set +aCefuvx

# Settings that a plan may leave out. `src/targets/runner/settings.rs` writes and explains them all.
sweep_timeout=0 sweep_retries=0 sweep_linger=0 sweep_gpu_thousandths=1000 sweep_gpus_held=0 sweep_workers=1
sweep_keeps='' sweep_crowded='' sweep_is_container='' sweep_log_rotates='' sweep_millicpus='' sweep_report=''
sweep_secrets='' sweep_setup='' sweep_metrics_awk='' sweep_scan_awk='' sweep_earlier_values=''
sweep_log_copy='' sweep_copier_id='' sweep_gang='' sweep_keeps_children=''

# Hooks are commands that a part of the runner may add to, with `sweep_add_hook NAME COMMAND`.
# shellcheck disable=SC2317 # plans call it
sweep_add_hook() { eval "sweep_hook_$1=\${sweep_hook_$1:+\$sweep_hook_$1 && }\$2"; }
# As a run is added, with the arguments of `sweep_add`. It may change them, or return.
sweep_hook_add=''
# Before `setup` and after it, with their output in the log.
sweep_hook_prepare='' sweep_hook_ready=''
# Before each attempt, which fails if this does, and after its run has exited. That one may change sweep_status.
sweep_hook_attempt='' sweep_hook_exited=''
# Just before a run starts. It may change "$@", which is the command.
sweep_hook_exec=''
# In the supervisor, when a run that has had an attempt here has ended, and before that is said.
sweep_hook_ended=''
# In the supervisor too, each second and each minute.
sweep_hook_tick='' sweep_hook_minute='sweep_repeat_records; sweep_repeat_values'
# Last of all. It may change sweep_exit_code.
sweep_hook_exit=''

# The supervisor's state. Its phase goes from `setup` to `work`, `closing` and `over`.
sweep_phase=setup sweep_runs='' sweep_count=0 sweep_waiting='' sweep_active=' ' sweep_clock=0

# A plan writes a newline as $sweep_n. The user's PATH may lack our tools, so it is kept aside for `setup` and the runs.
sweep_n=$(printf '\n.') sweep_tools=$PATH
sweep_n=${sweep_n%.}
command -v mkfifo >/dev/null || sweep_tools=$PATH:/usr/bin:/bin
IFS=
sweep_plan="$*"
unset IFS
eval "$sweep_plan"
set --
sweep_path=$PATH PATH=$sweep_tools
[ $sweep_count -gt 0 ] || { echo "sweep: this container's plan is missing" >&2; exit 2; }
mkdir -p "$sweep_work" && mkfifo "$sweep_work/setup" "$sweep_work/events" "$sweep_work/orders" || exit 2

# As the first process of a container, sh ignores any signal that it has no trap for.
trap 'sweep_is_stopped=1 sweep_has_new_signal=1' TERM INT HUP
# From here on, stderr would only get the shell's remarks on processes that are already gone.
exec 2>/dev/null
printf %65536s '' >"$sweep_work/reserve"
sweep_setsid=$(command -v setsid)
sweep_machine_millicpus=$(($(nproc || getconf _NPROCESSORS_ONLN || echo 1) * 1000))
export PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}"
# A uid that the image does not know has no name and no home. Python's `getpass` then fails, and so does every cache.
if [ -n "$sweep_is_container" ]; then
  [ -n "$USER$LOGNAME" ] || id -un >/dev/null || { USER=user$(id -u) && export USER LOGNAME="$USER"; }
  # Root's own home may hold its caches and logins, even where it is read-only.
  case ${HOME:-/} in / | /root | /nonexistent)
    [ "$HOME,$(id -u)" = /root,0 ] || [ -w "${HOME:-/}" ] || { mkdir -p "$sweep_work/home" && export HOME="$sweep_work/home"; } ;;
  esac
fi
sweep_choose_filter
sweep_read_clock
[ -z "$sweep_setup$sweep_hook_prepare" ] || sweep_say_who_waits

# Each pipe is first opened both ways, so that no opening waits for another. In the end only the supervisor reads
# events and writes orders, so each side notices when the other has died. On this machine, stdin is a lock that says that
# the supervisor is alive.
# shellcheck disable=SC2094
exec 6<>"$sweep_work/events" 5<"$sweep_work/events" 3>"$sweep_work/events" 6<>"$sweep_work/orders" 4>&1
sweep_start_helpers() {
  exec <"$sweep_work/orders" >/dev/null 5<&- 6>&-
  (trap '' TERM HUP && while sweep_tell tick; do sleep 1; done) 4>&- &
  "$@"
}
if [ -z "$sweep_keeps_children" ]; then (sweep_start_helpers sweep_fork sweep_starter); else sweep_start_helpers sweep_starter & fi
exec 3>&- 4>&-

sweep_read_seen_successes
sweep_supervise
sweep_end_lost_runs
[ -z "$sweep_report" ] || [ $sweep_linger$sweep_report_is_shortened = 0 ] || sweep_sum_up_report
sweep_repeat_records
sweep_choose_exit_code
rm -f "$sweep_work/reserve"
eval "$sweep_hook_exit"
exit $sweep_exit_code
