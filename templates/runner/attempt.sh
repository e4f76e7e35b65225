# shellcheck shell=sh disable=SC2154,SC2086,SC2034,SC2030,SC2031,SC2153
# The starter, and all that it starts. It runs `setup` and then does what the supervisor orders, so that the runs see
# what `setup` exports. Its variables reach the runs if the user has exported the same name, so each begins with sweep_.
#
# Descriptor 3 leads to the supervisor, and 4 to the container's log.

sweep_tell() { printf %s "$1$sweep_n" >&3; }

# Prints the id of the subshell that substitutes it.
sweep_own_id() { exec /bin/sh -c 'echo $PPID'; }

# COMMAND...: starts it in the background. After `&`, it would ignore INT and QUIT, and in dash and busybox nothing can
# undo that. So it starts in a pipeline, whose other end kills the subshell that would wait for it.
sweep_fork() {
  # shellcheck disable=SC2260 # nothing is to go through the pipe
  ("$@" >/dev/null | exec /bin/sh -c 'kill -KILL $PPID')
  [ $? -gt 128 ]
}

# WORD MESSAGE: fails the container's runs before they start. `src/model/run/obstacle.rs` explains the words.
sweep_give_up() {
  echo "$2"
  echo "obstacle $1" 1<>"$sweep_work/events"
  exit 1
}

sweep_starter() {
  trap '' TERM HUP INT
  sweep_filter setup setup <"$sweep_work/setup" &
  exec 6>"$sweep_work/setup"
  (sweep_set_up_and_obey)
  sweep_tell "starter_ended $? $!"
  sweep_order_filter "$sweep_work/setup" end
}

sweep_set_up_and_obey() {
  trap - TERM HUP INT
  sweep_tell "setting_up $(sweep_own_id)"
  {
    set -e
    eval "$sweep_hook_prepare"
    PATH=$sweep_path
    eval "$sweep_setup"
    set +aCefuvx
    unset IFS
    sweep_path=$PATH PATH=$sweep_tools
    [ $sweep_gpus = 0 ] || sweep_find_devices
    eval "$sweep_hook_ready"
  } </dev/null >&6 2>&1 3>&- 4>&- 6>&-
  trap '' TERM HUP INT
  exec 6>&-
  sweep_tell ready
  while IFS= read -r sweep_order; do eval "$sweep_order" </dev/null; done
}

# Sets sweep_devices to the GPUs that this container really has, by the names that CUDA takes for them.
sweep_find_devices() {
  case ${CUDA_VISIBLE_DEVICES+chosen},$NVIDIA_VISIBLE_DEVICES in
  chosen,*) sweep_devices=$CUDA_VISIBLE_DEVICES ;;
  ,MIG-* | ,GPU-*) sweep_devices=$NVIDIA_VISIBLE_DEVICES ;;
  *)
    sweep_listed=$(nvidia-smi -L 2>/dev/null)
    sweep_devices=$(echo "$sweep_listed" | grep -o 'MIG-[^)]*' || echo "$sweep_listed" | grep -o 'GPU-[^)]*' || seq 0 $((sweep_gpus - 1)))
    ;;
  esac
  IFS=,$sweep_n
  set -- $sweep_devices
  unset IFS
  sweep_devices='' sweep_seen=' ' sweep_found=0
  for sweep_device; do
    # Time-sliced replicas of one card have one name.
    case $sweep_seen in *" $sweep_device "*) continue ;; esac
    sweep_seen="$sweep_seen$sweep_device "
    # Many libraries take only numbers, and a container numbers its whole cards from 0.
    case ${CUDA_VISIBLE_DEVICES+chosen}$sweep_device in GPU-*) sweep_device=$sweep_found ;; esac
    sweep_devices="$sweep_devices $sweep_device" sweep_found=$((sweep_found + 1))
  done
  [ $sweep_found -ge $sweep_slots ] ||
    sweep_give_up few-devices "sweep: too few devices: the runs need $sweep_slots, and this container has $sweep_found:$sweep_seen"
}

# SLOT...: sets sweep_own_devices to their devices, with commas.
sweep_name_devices() {
  sweep_wanted_slots=$* sweep_own_devices=''
  set -- $sweep_devices
  for sweep_slot in $sweep_wanted_slots; do eval "sweep_own_devices=\$sweep_own_devices,\${$((sweep_slot + 1))}"; done
  sweep_own_devices=${sweep_own_devices#,}
}

# RUN ATTEMPT START SLOT...: one attempt. Nothing here decides how it has ended; it only tells the supervisor what it sees.
sweep_attempt() {
  sweep_run=$1 sweep_pipe=$sweep_work/$1.$2 sweep_running="#sweep/1 run=$1 running exit=- try=$2 at=$3+0"
  sweep_metrics_file=${sweep_metrics_awk:+$sweep_pipe.json}
  export SWEEP_ATTEMPT="$2" SWEEP_METRICS_FILE="$sweep_pipe.json"
  shift 3
  sweep_name_devices "$@"
  eval "sweep_describe_run \$sweep_about_$sweep_run"
  sweep_hindrance=''
  trap sweep_abandon_attempt EXIT
  [ -d "$sweep_work" ] || mkdir -p "$sweep_work"
  exec 2>"$sweep_pipe.faults"
  mkfifo "$sweep_pipe" || exit
  sweep_waiter_id=$(sweep_own_id)
  eval "$sweep_hook_attempt" || exit
  exec 2>/dev/null
  [ -z "$sweep_keeps" ] || sweep_recall_values
  sweep_filter $sweep_run "$SWEEP_RUN_NAME" <"$sweep_pipe" &
  sweep_filter_id=$!
  # While this is open, the filter cannot end before the supervisor has heard of the exit.
  exec 6>"$sweep_pipe"
  trap - EXIT
  if [ -z "$sweep_setsid" ] && [ -n "$BASH_VERSION" ]; then
    # macOS has no setsid, but its sh is bash, where job control gives a process group too.
    set -m
    (sweep_become_run) &
    set +m
    wait $!
  else
    (sweep_become_run)
  fi
  sweep_status=$?
  # The second line has the processor time of this shell's children. A pipe would put `times` in a subshell, which has none.
  sweep_times=''
  command times >"$sweep_pipe.times" && { read -r sweep_times && read -r sweep_times; } <"$sweep_pipe.times"
  eval "$sweep_hook_exited"
  sweep_tell "exited $sweep_run $sweep_status $sweep_times"
}

# The attempt has no filter yet, so what its tools have said goes to the log from here. A hook may have set
# sweep_hindrance to one of the words of `src/model/run/obstacle.rs`.
sweep_abandon_attempt() {
  sweep_name=$SWEEP_RUN_NAME
  if [ -s "$sweep_pipe.faults" ]; then
    head -n 20 "$sweep_pipe.faults"
    echo "sweep: the run could not be started"
  else
    echo "sweep: the run could not be started, and the disk of $sweep_work may be full"
  fi | while IFS= read -r sweep_line; do sweep_pass_on "$sweep_line"; done >&4
  sweep_tell "unprepared $sweep_run $sweep_hindrance"
}

# The arguments are those of `sweep_add`.
sweep_describe_run() {
  SWEEP_RUN_NAME=$1
  while [ ${#SWEEP_RUN_NAME} -lt 3 ]; do SWEEP_RUN_NAME=0$SWEEP_RUN_NAME; done
  export SWEEP_RUN_NAME="$SWEEP_NAME-$SWEEP_RUN_NAME" SWEEP_RUN_INDEX="$1" SWEEP_RUN_ID="$2" SWEEP_RUN_DIR="$sweep_dirs/$2"
  export SWEEP_NODE_FRACTION="${3%/1}"
  sweep_fraction=$3 sweep_need=$4 sweep_width=$5 sweep_port=$7 sweep_starts_afresh=$9 sweep_has_neighbours=$sweep_crowded
  [ $sweep_count,$sweep_linger = 1,0 ] || [ $(($4 * $5)) = $((sweep_whole_slot * sweep_slots)) ] || sweep_has_neighbours=1
}

# Those of another launch may come from other code.
sweep_recall_values() {
  read -r sweep_word sweep_earlier_values <"$SWEEP_RUN_DIR/.sweep-values"
  [ "$sweep_word" = "$sweep_token" ] || sweep_earlier_values=''
}

sweep_become_run() {
  trap - TERM HUP INT
  sweep_leader=$(sweep_own_id)
  # Only a command on this machine reads this, to stop the runs of a runner that was killed.
  echo $sweep_leader >"$sweep_work/$sweep_run.pid"
  sweep_tell "started $sweep_run $sweep_leader $sweep_waiter_id $sweep_filter_id" || exit
  exec </dev/null >&6 2>&1 3>&- 4>&- 6>&-
  [ -d "$SWEEP_RUN_DIR" ] || mkdir -p "$SWEEP_RUN_DIR" || exit
  [ $sweep_gpus = 0 ] || export CUDA_VISIBLE_DEVICES="$sweep_own_devices"
  export SWEEP_PROC="$sweep_token.$sweep_round.$sweep_run;$$;"
  [ -z "$sweep_has_neighbours" ] || sweep_make_temporary_folder
  export PATH="$sweep_path"
  "sweep_run_$sweep_run"
}

# Its name is short, since sockets are made in it and their paths have little room.
sweep_make_temporary_folder() {
  mkdir -m 700 "${TMPDIR:-/tmp}/sweep-$$-$sweep_leader" 2>/dev/null || return 0
  export TMPDIR="${TMPDIR:-/tmp}/sweep-$$-$sweep_leader"
  export TRITON_CACHE_DIR="${TRITON_CACHE_DIR-$TMPDIR/triton}" TORCHINDUCTOR_CACHE_DIR="${TORCHINDUCTOR_CACHE_DIR-$TMPDIR/inductor}"
}

# NAME TEXT: the run's config, for the styles that pass a file. The workers of one run write it at once, and none may
# read it half written.
sweep_file() {
  printf %s "$2" >"$SWEEP_RUN_DIR/.$1.$SWEEP_WORKER" || exit
  PATH=$sweep_tools mv -f "$SWEEP_RUN_DIR/.$1.$SWEEP_WORKER" "$SWEEP_RUN_DIR/$1" || exit
}

# COMMAND...: becomes the run, which gets its share of what it and its neighbours would fight over.
sweep_exec() {
  sweep_threads=$((${sweep_millicpus:-$sweep_machine_millicpus} * ${sweep_fraction%/*} / ${sweep_fraction#*/} / 1000))
  if [ -n "$sweep_has_neighbours" ]; then
    export MASTER_PORT="${MASTER_PORT-$sweep_port}"
    export PET_MASTER_PORT="${PET_MASTER_PORT-$MASTER_PORT}"
  else
    # A lone run with several GPUs has a process for each, as a rule.
    sweep_threads=$((sweep_threads / sweep_width))
  fi
  [ -z "$sweep_has_neighbours$sweep_millicpus" ] || export OMP_NUM_THREADS="${OMP_NUM_THREADS-$((sweep_threads > 1 ? sweep_threads : 1))}"
  # JAX takes 75% of a device by default, and refuses to start if both of its variables are set.
  [ -n "$sweep_has_neighbours" ] || sweep_need=$sweep_whole_slot
  sweep_thousandths=$(((sweep_need + 1) * 750 * sweep_gpu_thousandths / sweep_whole_slot / 1000))
  if [ $sweep_gpus != 0 ] && [ $sweep_thousandths -lt 750 ] && [ -z "$XLA_CLIENT_MEM_FRACTION$XLA_PYTHON_CLIENT_MEM_FRACTION" ]; then
    sweep_thousandths=$((1000 + (sweep_thousandths > 1 ? sweep_thousandths : 1)))
    export XLA_PYTHON_CLIENT_MEM_FRACTION="0.${sweep_thousandths#1}"
  fi
  set -- ${sweep_setsid:+"$sweep_setsid"} "$@"
  eval "$sweep_hook_exec"
  exec "$@"
}

# RUN ATTEMPT LEADER SECONDS [WAS_TOLD]: ends what an attempt has left behind, and then its filter. A wrapper dies at
# once on TERM while its child still saves, so the whole group gets the SECONDS that are left of the grace time.
sweep_clear() {
  sweep_run=$1 sweep_log=whole
  [ -n "$5" ] || ! kill -0 -$3 || sweep_let_output_drain $3 $4 || sweep_log='cut'
  sweep_set_deadline $4
  [ -n "$5" ] || { kill -TERM -$3 && kill -CONT -$3; }
  sweep_wait_while kill -0 -$3
  kill -KILL -$3
  if sweep_find_strays; then
    kill -TERM $sweep_strays && kill -CONT $sweep_strays
    sweep_wait_while sweep_find_strays
    ! sweep_find_strays || kill -KILL $sweep_strays
  fi
  sweep_order_filter "$sweep_work/$1.$2" end
  rm -rf "$sweep_work/$1.pid" "$sweep_work/$1.$2" "$sweep_work/$1.$2".[ft]* "$sweep_work/$1.$2.succeeded" "${TMPDIR:-/tmp}/sweep-$$-$3"
  sweep_tell "cleared $1 $sweep_log"
}

# LEADER SECONDS: a run may print through a helper such as `tee`, which still has its last lines when it exits. Such a
# helper reads a pipe, and ends by itself once all others are gone. Without /proc, all get a moment to end.
sweep_let_output_drain() {
  if [ ! -r /proc/self/environ ]; then
    sweep_set_deadline 3
    sweep_wait_while kill -0 -$1
    return 0
  fi
  sweep_find_helpers || return 0
  for sweep_stray in $sweep_strays; do [ -p /proc/$sweep_stray/fd/0 ] || kill -TERM $sweep_stray; done
  sweep_set_deadline $2
  sweep_wait_while sweep_find_helpers
  ! sweep_find_helpers
}

sweep_find_helpers() {
  sweep_find_strays
  for sweep_stray in $sweep_strays; do [ ! -p /proc/$sweep_stray/fd/0 ] || return 0; done
  return 1
}

sweep_set_deadline() {
  sweep_read_clock
  sweep_deadline=$((sweep_clock + $1 * 100))
}

# COMMAND...: repeats it while it succeeds, until $sweep_deadline.
sweep_wait_while() {
  while "$@" && sweep_read_clock && [ $sweep_clock -le $sweep_deadline ]; do sleep 0.1 || sleep 1; done
}

# Finds the run's processes, also those that have left its process group. With -F, busybox would stop at the first NUL.
sweep_find_strays() {
  sweep_strays=''
  # shellcheck disable=SC2013 # these paths have no spaces
  for sweep_stray in $(grep -ls "SWEEP_PROC=$sweep_token.$sweep_round.$sweep_run;$$;" /proc/[0-9]*/environ); do
    sweep_stray=${sweep_stray#/proc/}
    sweep_strays="$sweep_strays ${sweep_stray%/*}"
  done
  [ -n "$sweep_strays" ]
}

# RUN:LEADER:SLOTS...: has `usage.awk` tell the supervisor what these runs use.
sweep_sample() {
  export sweep_sampled='' sweep_is_container LC_ALL=C
  for sweep_word; do
    IFS=,
    sweep_name_devices ${sweep_word##*:}
    unset IFS
    sweep_sampled="$sweep_sampled ${sweep_word%:*}:$sweep_own_devices"
  done
  if [ $sweep_gpus != 0 ]; then
    nvidia-smi --query-gpu=index,uuid,memory.used,memory.total --format=csv,noheader,nounits
    nvidia-smi --query-compute-apps=pid,used_memory --format=csv,noheader,nounits
  fi | awk "$sweep_usage_awk" /proc/[0-9]* >&3
  sweep_tell sampled
}
