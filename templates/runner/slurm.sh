# shellcheck shell=sh disable=SC2154,SC2034,SC2086,SC3043
# A part of the runner, for Slurm. The runner works on the node's own disk. Of the shared one, it appends to its
# `.records` and reads the launch's `inbox`, whose lines are:
#
#   cancel ROUND WORD...    stops runs, in the batches up to that one
#   dismiss ROUND           no more runs will come to those batches
#   offer ROUND CONTAINER   that container has a new offer
#
# An offer is the link CONTAINER.offer-N to a message with runs. They are numbered from 1, and a container that is about
# to end takes the next number itself, with a link to `closed`. Only one side can make a link, so a run that has been
# offered is never left behind.

# Runs the container's line of its array's plan.
sweep_arrive() {
  local tools=$PATH line name=$sweep_container
  if [ $sweep_nodes != 1 ]; then
    name=$name-$SLURM_NODEID
    [ $SLURM_NODEID = 0 ] || exec >>"$sweep_batch/$name.log" 2>&1
  fi
  PATH=$sweep_tools
  # It may have come from the login node, or not be in the image.
  [ -w "$TMPDIR" ] || unset TMPDIR
  sweep_own_folder=$(mktemp -d "${TMPDIR:-/tmp}/sweep.XXXXXX") && mkdir "$sweep_own_folder/work" "$sweep_own_folder/input" || exit 2
  trap sweep_leave EXIT
  sweep_work=$sweep_own_folder/work
  ln -s "$sweep_batch/$name.records" "$sweep_work/records"
  [ ! -e "$sweep_batch/code.sha256" ] || ln -s "$sweep_batch/code.sha256" "$sweep_own_folder/input/"
  [ $sweep_nodes != 1 ] || [ $sweep_restart = 0 ] || sweep_recall_earlier_starts
  [ -z "$sweep_scratch" ] || sweep_make_scratch
  [ $sweep_nodes = 1 ] || sweep_meet_workers
  line=$(sed -n "$((${sweep_container#*_} + 1)){p;q;}" "$sweep_batch/array-${sweep_container%_*}.plan")
  PATH=$tools
  # shellcheck disable=SC1091 # the client writes it
  [ ! -e "$sweep_batch/secrets" ] || . "$sweep_batch/secrets"
  eval "$line"
  sweep_input=$sweep_own_folder/input
  # Jobs share their node's network.
  # shellcheck disable=SC2016 # the hook expands them
  sweep_add_hook exec 'export MASTER_PORT="${MASTER_PORT-$sweep_port}" && export PET_MASTER_PORT="${PET_MASTER_PORT-$MASTER_PORT}"'
  # Slurm may signal a run a moment before the runner. A run that then saves and exits with 0 has not succeeded.
  sweep_add_hook exited '{ sleep 0.1 || true; }'
  [ $sweep_nodes = 1 ] || sweep_join_workers 0
  [ -z "$sweep_is_tracked_by_parents" ] || sweep_keep_children
}

# Without cgroups, Slurm finds a job's processes by their parents. It would neither limit nor kill the orphans that
# `sweep_fork` makes. After `&` a run would ignore INT and QUIT, which GNU's `env` undoes.
# shellcheck disable=SC2317,SC2016 # the runner calls it, and the hook expands it
sweep_keep_children() {
  sweep_keeps_children=1
  sweep_fork() { "$@" >/dev/null & }
  ! /usr/bin/env --default-signal=INT,QUIT true 2>/dev/null ||
    sweep_add_hook exec 'set -- /usr/bin/env --default-signal=INT,QUIT "$@"'
}

sweep_leave() {
  local code=$? index
  [ -z "$sweep_scratch" ] || for index in $sweep_runs; do sweep_select $index && rm -rf "${sweep_scratch:?}/$run_id"; done
  cd / && rm -rf "$sweep_own_folder"
  # After any other code, srun would cut short the workers that are still saving. The same goes for a cancel.
  [ $code != 143 ] || [ $sweep_nodes = 1 ] || code=0
  exit $code
}

# Without `output`, the runs' folders are on the node, under a name that another user could have taken.
sweep_make_scratch() {
  mkdir -m 700 "$sweep_scratch" 2>/dev/null
  # shellcheck disable=SC3067 # dash, bash and busybox all have it
  [ -O "$sweep_scratch" ] && [ ! -L "$sweep_scratch" ] && return
  echo "sweep: $sweep_scratch cannot be made, or belongs to another user"
  exit 2
}

# A job that Slurm has queued again leaves out the runs that have ended, and counts the attempts of the others on.
sweep_recall_earlier_starts() {
  local mark index event try rest
  while read -r mark index event _ try rest; do
    index=${index#run=} try=${try#try=}
    # A write to a full disk may stop in the middle of a line.
    case $mark,$index$try,$rest in '#sweep/1',*[!0-9]*,* | *,*,*'#'*) continue ;; '#sweep/1',*) ;; *) continue ;; esac
    eval "sweep_attempts_of_$index=$try"
    case $event in succeeded | failed | timeout | cancelled) eval "sweep_is_over_$index=1" ;; esac
  done <"$sweep_work/records"
  # shellcheck disable=SC2016 # the hook expands them
  sweep_add_hook add 'sweep_first_run=${sweep_first_run:-$1}
    if eval "[ -n \"\$sweep_is_over_$1\" ]"; then sweep_count=$((sweep_count + 1)) && return; fi
    eval "set -- $1 $2 $3 $4 $5 $6 $7 \${sweep_attempts_of_$1:-$8} $9"'
}

# Sets the variables by which the workers of one run find each other. `[env]` comes later, and wins.
sweep_meet_workers() {
  export SWEEP_WORKER="$SLURM_NODEID" SWEEP_WORKERS="$sweep_nodes" NODE_RANK="$SLURM_NODEID" NNODES="$sweep_nodes"
  export MASTER_ADDR="$sweep_first_node" MASTER_PORT=$((20000 + SLURM_JOB_ID % 4500 * 2))
  export JAX_COORDINATOR_ADDRESS="$MASTER_ADDR:$((MASTER_PORT + 1))"
  # shellcheck disable=SC2016 # the hook expands them
  sweep_add_hook exec 'export PET_NNODES="${PET_NNODES-$NNODES}" PET_NODE_RANK="${PET_NODE_RANK-$NODE_RANK}"
    export PET_MASTER_ADDR="${PET_MASTER_ADDR-$MASTER_ADDR}"
    [ $sweep_gpus = 0 ] || export GPUS_PER_NODE="${GPUS_PER_NODE-$sweep_gpus}"
    [ $sweep_gpus = 0 ] || export PET_NPROC_PER_NODE="${PET_NPROC_PER_NODE-$GPUS_PER_NODE}"'
}

# Replaces the runner's own. It copies what is new on the shared disk to the inbox on the node, every two seconds, and
# every second while runs may come.
sweep_bell_has_rung() {
  local has_news=''
  if [ $sweep_clock -ge ${sweep_next_look:-0} ] || [ -n "$sweep_is_stopped" ]; then
    sweep_next_look=$((sweep_clock + (sweep_linger ? 90 : 190)))
    sweep_copy_messages
  fi
  [ $sweep_linger = 0 ] || ! sweep_is_about_to_end || sweep_close_to_offers
  [ -n "$has_news" ]
}

# The file is opened each time, since NFS may remember its old size for a minute.
sweep_copy_messages() {
  local kind round words number=0
  while read -r kind round words; do
    number=$((number + 1))
    [ $number -gt ${sweep_messages:-0} ] || continue
    sweep_messages=$number
    case $kind in
    cancel | dismiss) [ $round -lt $sweep_round ] || { echo "$words" >"$sweep_input/$kind-line$number" && has_news=1; } ;;
    offer) [ "$round $words" != "$sweep_round $sweep_container" ] || sweep_copy_offers ;;
    esac
  done <"${sweep_batch%/*}/inbox"
}

sweep_copy_offers() {
  local link
  # Opening the folder makes NFS forget which names were missing.
  true <"$sweep_batch"
  true <"${sweep_batch%/*}"
  while link=$sweep_batch/$sweep_container.offer-$((sweep_offers + 1)) && [ -L "$link" ]; do
    [ "$(readlink "$link")" != closed ] || { sweep_is_closed=1 && return; }
    sweep_offers=$((sweep_offers + 1)) has_news=1
    cp "$link" "$sweep_input/runs-offer$sweep_offers"
  done
}

# This is the test of `sweep_end_if_idle`, except that a runner which is stopped may start again.
sweep_is_about_to_end() {
  [ -z "$sweep_is_closed$sweep_is_stopped" ] && [ $sweep_phase = work ] && [ "$sweep_active" = ' ' ] || return
  [ -n "$sweep_is_cancelled_all$sweep_is_dismissed" ] || [ $((sweep_clock - sweep_idle_since)) -ge $((sweep_linger * 100)) ]
}

sweep_close_to_offers() {
  sweep_copy_offers
  [ -z "$has_news$sweep_is_closed" ] || return 0
  ln -sn closed "$sweep_batch/$sweep_container.offer-$((sweep_offers + 1))"
  sweep_copy_offers
}
