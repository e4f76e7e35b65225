#!/bin/sh
# Supervises one container's runs, on every target. It needs a POSIX sh and the tools that both
# busybox and a slim Debian have. Comment lines and indentation are stripped before it is sent.
#
# Its arguments, joined, are the plan: shell text that sets the sweep_* settings, calls sweep_add
# for each run and defines sweep_run_INDEX. It also holds those parts in `runner/` that the sweep
# needs. `src/targets/runner/` writes the plan, and
# `src/model/run/record.rs` reads the lines that this prints.
#
# shellcheck disable=SC2154 # the plan sets the settings
# shellcheck disable=SC2086 # lists of numbers are split on purpose
# shellcheck disable=SC2030,SC2031 # subshells keep their variables to themselves on purpose
# shellcheck disable=SC2317,SC2329 # the plan calls functions that nothing here does
# shellcheck disable=SC2119,SC2120 # sweep_supervise sets its own arguments

# INDEX, then: id, fraction, first and end device, port, earlier attempts, whether to start afresh.
sweep_add() {
  sweep_runs="$sweep_runs $1"
  sweep_count=$((sweep_count + 1))
  eval "sweep_about_$1='$*'"
}

# In an Indexed Job, reads this container's line. The arguments are the first line of each shard.
sweep_load() {
  for sweep_shard; do [ "$sweep_shard" -gt "$JOB_COMPLETION_INDEX" ] || sweep_first=$sweep_shard; done
  eval "$(PATH=$sweep_tools; gzip -dc "$sweep_input/plan-$sweep_first.gz" | sed -n "$((JOB_COMPLETION_INDEX - sweep_first + 1)){p;q;}")"
}

# On this machine, stdin is a lock that says that the runner is alive, so `sleep` must not keep it.
sweep_pause() { sleep 0.1 2>/dev/null || sleep 1; } </dev/null

# Repeats a command while it succeeds, until the time $sweep_until.
sweep_while() { while "$@" && [ "$(date +%s)" -le "$sweep_until" ]; do sweep_pause; done; }

# NAME [MEASURED]: puts a name before each line, so that no output can pass for a record. `read` is the one filter
# that is live everywhere, and lines over 4,096 bytes would tear in the shared pipe. Each
# is printed as one string, since musl would write the newline of a long one by itself.
sweep_prefix() {
  trap '' TERM HUP
  export LC_ALL=C
  $sweep_unreturn | while IFS= read -r sweep_line || [ -n "$sweep_line" ]; do
    [ -z "$sweep_secrets" ] || sweep_hide
    [ -z "$2" ] || sweep_measure
    if [ ${#sweep_line} -le 3700 ]; then
      printf %s "[$1] $sweep_line$sweep_n"
    else
      sweep_more=
      printf '%s\n' "$sweep_line" | fold -b -w 3700 | while IFS= read -r sweep_line; do
        printf %s "[$1]$sweep_more $sweep_line$sweep_n"
        sweep_more=+
      done
    fi
  done
}

# Progress bars become lines, where `tr` can be kept from buffering.
sweep_choose_filter() {
  for sweep_unreturn in 'tr -u' 'stdbuf -oL tr' 'busybox tr'; do
    sweep_unreturn="$sweep_unreturn \\r \\n"
    $sweep_unreturn </dev/null && return
  done
  sweep_unreturn='cat'
}

# STATE [EXIT CODE], of run $sweep_i. An ending also goes to the report, which outlives the log.
sweep_record() {
  sweep_line="#sweep/1 run=$sweep_i $1 exit=${2:--} try=${sweep_try:-0} at=${sweep_start:-0}+${sweep_took:-0}${sweep_final:+ metrics$sweep_final}"
  echo "$sweep_line" >>"$sweep_work/records"
  echo "$sweep_line" >"$sweep_work/$sweep_i.record"
  printf %s "$sweep_line$sweep_n"
  case $1 in starting | running) return ;; esac
  # The report holds 4,096 bytes. Metrics give way, the last first, so that every run has room for its state.
  while [ $((${#sweep_line} * sweep_count)) -gt 3900 ]; do
    case $sweep_line in *' metrics'*) sweep_line=${sweep_line% *} ;; *) break ;; esac
  done
  [ -z "$sweep_report" ] || echo "${sweep_line% metrics}" >>"$sweep_report"
  echo "$1" >"$sweep_work/$sweep_i.end"
}

# RUN: sets sweep_why if that run, or `all`, must not go on. A cancel list holds run indices, or `all`.
sweep_wanted() {
  sweep_why=
  [ ! -e "$sweep_work/stop" ] || sweep_why=stopped
  for sweep_file in "$sweep_input"/cancel*; do
    sweep_line=
    [ ! -s "$sweep_file" ] || read -r sweep_line <"$sweep_file"
    case " $sweep_line " in *" $1 "* | *" all "*) sweep_why=cancelled ;; esac
  done
  [ -z "$sweep_why" ]
}

# Processes of this run that have left its process group. With -F, busybox would stop at the first NUL.
sweep_strays() {
  sweep_found=$(grep -ls "SWEEP_PROC=$sweep_mark$$;" /proc/[0-9]*/environ | cut -d/ -f3)
  [ -n "$sweep_found" ]
}

# Whether this attempt has had its TERM; if so, reads why, and when its grace time ends.
sweep_was_told() { [ -s "$sweep_at.why$sweep_pid" ] && read -r sweep_why sweep_until <"$sweep_at.why$sweep_pid"; }

# Ends what an attempt left behind. A wrapper dies at once on TERM while its child still saves,
# so the whole group gets the grace time.
sweep_clear() {
  sweep_until=$(($(date +%s) + sweep_grace))
  sweep_was_told || kill -TERM -$sweep_pid
  sweep_while kill -0 -$sweep_pid
  kill -KILL -$sweep_pid
  if sweep_strays; then
    kill -TERM $sweep_found
    sweep_while sweep_strays
    ! sweep_strays || kill -KILL $sweep_found
  fi
  sweep_until=$(($(date +%s) + 20))
  sweep_while kill -0 $sweep_filter
}

# NAME TEXT: the run's config, for the styles that pass a file.
sweep_file() { printf %s "$2" >"$SWEEP_RUN_DIR/$1" || exit; }

# Picks the run's devices from those that the container was given.
sweep_pin() {
  sweep_left=${CUDA_VISIBLE_DEVICES-$(seq -s, 0 $((sweep_gpus - 1)))}, sweep_own='' sweep_slot=0
  while [ $sweep_slot -lt $sweep_end ]; do
    [ -n "${sweep_left%%,*}" ] || { echo "sweep: CUDA_VISIBLE_DEVICES names too few devices for this run"; exit 1; }
    [ $sweep_slot -lt $sweep_first ] || sweep_own=$sweep_own,${sweep_left%%,*}
    sweep_left=${sweep_left#*,} sweep_slot=$((sweep_slot + 1))
  done
  export CUDA_VISIBLE_DEVICES="${sweep_own#,}"
}

# Becomes the run. One that has neighbours gets its share of what they would fight over.
sweep_exec() {
  if [ $sweep_count -gt 1 ] || [ -n "$sweep_crowded" ]; then
    sweep_threads=$((sweep_millicpus * ${sweep_share%/*} / ${sweep_share#*/} / 1000))
    export OMP_NUM_THREADS="${OMP_NUM_THREADS-$((sweep_threads > 1 ? sweep_threads : 1))}"
    export MASTER_PORT="${MASTER_PORT-$sweep_port}"
    export PET_MASTER_PORT="${PET_MASTER_PORT-$MASTER_PORT}"
    # JAX takes 75% of a device by default, and refuses to start if both of its variables are set.
    sweep_thousandths=$((750 * sweep_gpus * ${sweep_share%/*} / ${sweep_share#*/}))
    if [ $sweep_gpus -gt 0 ] && [ $sweep_thousandths -lt 750 ] && [ -z "$XLA_CLIENT_MEM_FRACTION$XLA_PYTHON_CLIENT_MEM_FRACTION" ]; then
      sweep_thousandths=$((1000 + (sweep_thousandths > 1 ? sweep_thousandths : 1)))
      export XLA_PYTHON_CLIENT_MEM_FRACTION="0.${sweep_thousandths#1}"
    fi
  fi
  exec ${sweep_setsid:+"$sweep_setsid"} "$@"
}

# One attempt; sets sweep_why to how it ended. The run is waited for, never its pipe, which a
# child in the background may hold.
sweep_attempt() {
  sweep_try=$((sweep_try + 1)) sweep_start=$(date +%s) sweep_took=0 sweep_final=''
  sweep_pipe=$sweep_at.$sweep_try
  mkfifo "$sweep_pipe" || { sweep_why=unprepared; return; }
  sweep_record running
  sweep_prefix "$SWEEP_RUN_NAME" "$sweep_metrics" <"$sweep_pipe" &
  sweep_filter=$!
  # macOS has no setsid, but its sh is bash, where job control gives a process group too.
  [ -n "$sweep_setsid" ] || set -m
  (
    trap - TERM HUP
    : >"$sweep_at.live"
    mkdir -p "$SWEEP_RUN_DIR" || exit
    [ -z "$sweep_keeps" ] || echo "$sweep_token" >"$SWEEP_RUN_DIR/.sweep-launch" || exit
    [ $sweep_gpus = 0 ] || sweep_pin
    export SWEEP_ATTEMPT=$sweep_try SWEEP_METRICS_FILE="$sweep_pipe.json" SWEEP_PROC="$sweep_mark$$;" PATH="$sweep_path"
    "sweep_run_$sweep_i"
  ) </dev/null >"$sweep_pipe" 2>&1 &
  sweep_pid=$!
  set +m
  echo "$sweep_pid $sweep_start" >"$sweep_at.pid"
  wait $sweep_pid
  sweep_code=$? sweep_took=$(($(date +%s) - sweep_start))
  rm -f "$sweep_at.pid" "$sweep_at.live"
  # A run that was told to stop has not succeeded, whatever its exit code.
  if [ -e "$sweep_work/stop" ]; then sweep_why=stopped; elif [ $sweep_code = 0 ]; then sweep_why=succeeded; else sweep_why=failed; fi
  sweep_clear
  [ -z "$sweep_metrics" ] || sweep_final=$(sweep_sum_up)
  rm -f "$sweep_at.why$sweep_pid" "$sweep_pipe"
}

sweep_supervise() {
  eval "set -- \$sweep_about_$sweep_i"
  sweep_share=$3 sweep_first=$4 sweep_end=$5 sweep_port=$6 sweep_try=$7
  sweep_at=$sweep_work/$sweep_i sweep_mark="$sweep_token.$sweep_round.$sweep_i;" sweep_last=$(($7 + 1 + sweep_retries))
  SWEEP_RUN_NAME=$SWEEP_NAME-$(printf %03d $sweep_i)
  export SWEEP_RUN_NAME SWEEP_RUN_INDEX=$sweep_i SWEEP_RUN_ID="$2" SWEEP_RUN_DIR="$sweep_dirs/$2" SWEEP_NODE_FRACTION="${3%/1}"
  sweep_done=$SWEEP_RUN_DIR/.sweep-succeeded
  if [ -n "$sweep_keeps" ] && [ -d "$SWEEP_RUN_DIR" ]; then
    # After a lost container, what succeeded in it is not repeated.
    if [ "$(cut -d' ' -f1 "$sweep_done")" = "$sweep_mark" ]; then
      read -r sweep_line sweep_try sweep_start sweep_took sweep_final <"$sweep_done"
      sweep_final=${sweep_final:+ $sweep_final}
      sweep_record succeeded 0
      return
    fi
    if [ "$8" = 1 ] && [ "$(cat "$SWEEP_RUN_DIR/.sweep-launch")" != "$sweep_token" ]; then
      mv "$SWEEP_RUN_DIR" "$SWEEP_RUN_DIR.before-$SWEEP_LAUNCH_ID-$(date +%s)" || { sweep_record unprepared; return; }
    fi
  fi
  while sweep_wanted $sweep_i; do
    sweep_attempt
    case $sweep_why in failed | timeout) [ $sweep_try -lt $sweep_last ] || break ;; *) break ;; esac
  done
  [ -z "$sweep_keeps" ] || [ $sweep_why != succeeded ] || echo "$sweep_mark $sweep_try $sweep_start $sweep_took$sweep_final" >"$sweep_done"
  sweep_record $sweep_why $sweep_code
}

# WORD MESSAGE: fails the container's runs before they start. `src/model/run/obstacle.rs` explains the words.
sweep_give_up() {
  echo "$2"
  echo ":$1" >"$sweep_work/obstacle"
  exit 1
}

# In one subshell, so that the runs see what `setup` exports.
sweep_start_runs() {
  {
    set -e
    eval "$sweep_prepare"
    PATH=$sweep_path
    eval "$sweep_setup"
    set +aCefuvx
  } </dev/null >"$sweep_work/setup" 2>&1
  unset IFS
  trap '' TERM HUP
  sweep_path=$PATH PATH=$sweep_tools
  : >"$sweep_work/started"
  sweep_pids=
  for sweep_i in $sweep_runs; do
    sweep_supervise &
    sweep_pids="$sweep_pids $!"
  done
  wait $sweep_pids
  # A trap that `setup` has left would print with no name before its lines.
  exec >/dev/null
}

# Stops run $sweep_i if it has to: TERM, and after the grace time KILL.
sweep_watch() {
  sweep_at=$sweep_work/$sweep_i
  { [ -e "$sweep_at.live" ] && read -r sweep_pid sweep_since <"$sweep_at.pid"; } || return
  if sweep_was_told; then
    [ $sweep_now -gt $sweep_until ] && sweep_signal=KILL || return
  else
    sweep_wanted $sweep_i && [ $sweep_timeout != 0 ] && [ $sweep_now -gt $((sweep_since + sweep_timeout)) ] && sweep_why=timeout
    [ -n "$sweep_why" ] && sweep_signal=TERM || return
    echo "$sweep_why $((sweep_now + sweep_grace))" >"$sweep_at.why$sweep_pid"
  fi
  kill -$sweep_signal -$sweep_pid || kill -$sweep_signal $sweep_pid
}

# Logs rotate, so all but "running for the first time" is said again every minute.
sweep_repeat() {
  for sweep_i in $sweep_runs; do
    read -r sweep_line <"$sweep_work/$sweep_i.record" || continue
    case $sweep_line in *' running exit=- try=1 '*) ;; *) printf %s "$sweep_line$sweep_n" ;; esac
    [ -z "$sweep_metrics" ] || sweep_repeat_values
  done
}

sweep_runs='' sweep_secrets='' sweep_metrics='' sweep_count=0 sweep_n=$(printf '\n.')
# The user's PATH may lack our tools, so it is kept aside for `setup` and the runs.
sweep_n=${sweep_n%.} sweep_tools=$PATH
command -v mkfifo >/dev/null || sweep_tools=$PATH:/usr/bin:/bin
IFS=
sweep_plan="$*"
unset IFS
eval "$sweep_plan"
set --
sweep_path=$PATH PATH=$sweep_tools
[ $sweep_count -gt 0 ] || { echo "sweep: this container's plan is missing" >&2; exit 2; }
mkdir -p "$sweep_work" && mkfifo "$sweep_work/setup" || exit 2
# As the first process of a container, sh ignores any signal that it has no trap for.
trap ': >"$sweep_work/stop"' TERM INT HUP
# From here on, stderr would only get the shell's remarks on processes that are already gone.
exec 2>/dev/null
sweep_setsid=$(command -v setsid)
: "${sweep_millicpus:=$(($(nproc || getconf _NPROCESSORS_ONLN || echo 1) * 1000))}"
export PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}"
sweep_choose_filter
[ -z "$sweep_setup$sweep_prepare" ] || for sweep_i in $sweep_runs; do sweep_record starting; done
sweep_prefix setup <"$sweep_work/setup" &
sweep_filter=$!
sweep_start_runs &
sweep_main=$!

sweep_repeated=$(date +%s)
while kill -0 $sweep_main; do
  sweep_now=$(date +%s)
  for sweep_i in $sweep_runs; do sweep_watch; done
  # `setup` has nothing to save, and may ignore TERM. Asked in this order, no run can have begun.
  sweep_wanted all || [ -e "$sweep_work/started" ] || kill -KILL $sweep_main
  [ $((sweep_now - sweep_repeated)) -lt 60 ] || { sweep_repeat; sweep_repeated=$sweep_now; }
  sweep_pause
done
wait $sweep_main
sweep_code=$?
sweep_until=$(($(date +%s) + 1))
sweep_while kill -0 $sweep_filter

# The exit code outlives the pod. For up to five runs, 64 plus a bit for each tells which did not succeed.
sweep_mask=0 sweep_bit=1 sweep_stopped=
for sweep_i in $sweep_runs; do
  if [ ! -s "$sweep_work/$sweep_i.end" ]; then
    sweep_wanted $sweep_i && sweep_why=lost && [ ! -e "$sweep_work/started" ] && sweep_why=unprepared$(cat "$sweep_work/obstacle")
    sweep_record "$sweep_why" $sweep_code
  fi
  read -r sweep_why <"$sweep_work/$sweep_i.end"
  [ "$sweep_why" != stopped ] || sweep_stopped=1
  [ "$sweep_why" = succeeded ] || sweep_mask=$((sweep_count > 5 ? 32 : sweep_mask + sweep_bit))
  sweep_bit=$((sweep_bit * 2 % 64))
done
if [ -n "$sweep_metrics" ] || { [ -n "$sweep_report" ] && [ $sweep_count -gt 50 ]; }; then sweep_repeat; fi
[ -z "$sweep_stopped" ] || exit 143
exit $((sweep_mask ? 64 + sweep_mask : 0))
