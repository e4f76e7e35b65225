# shellcheck shell=sh disable=SC2154,SC2034,SC2015,SC2094,SC2086
# What every script for a Slurm login node begins with. `src/targets/slurm/cluster.rs` sets the variables that a script
# names at its top, and $folder, which has the launches. It also explains the exit codes.

set +aCefuvx
case $folder in '~' | '~'/*) folder=$HOME${folder#?} ;; esac

# Variables of an enclosing job, or ones meant for other jobs, would change ours or hide them. Those that say where the
# cluster is, and who pays, stay.
prepare_for_slurm() {
  command -v squeue >/dev/null || exit 127
  for variable in $(env | sed -nE 's/^((SLURM|SBATCH|SRUN|SQUEUE|SCANCEL|SCONTROL|SWEEP)_[A-Za-z0-9_]*)=.*/\1/p'); do
    case $variable in
    SLURM_CONF | SLURM_CONF_SERVER | SLURM_CLUSTERS | SLURM_JWT | SBATCH_ACCOUNT | SBATCH_PARTITION | SBATCH_QOS) ;;
    SLURM_JOB_ID) unset SLURM_JOB_ID CUDA_VISIBLE_DEVICES TMPDIR MASTER_PORT PET_MASTER_PORT ;;
    *) unset "$variable" ;;
    esac
  done
}

# NAME: starts a section of the reply, as `tail -v` does for each file.
section() { printf '\n==> %s <==\n' "$1"; }

# TEXT: whether this complaint of a Slurm command is about the controller, and not about the request.
is_no_answer() {
  case $1 in
  *'timed out'* | *'Unable to contact'* | *'Zero Bytes'* | *'Transport endpoint'* | *'onnection re'* | *'standby mode'*) ;;
  *) false ;;
  esac
}

# COMMAND...: runs it in the launch's folder, which is the working one, while no other script does. An append is not
# atomic on NFS, but `mkdir` is. A lock that stays for ten seconds was left by a killed script.
locked() {
  tries=0
  until mkdir lock 2>/dev/null; do
    tries=$((tries + 1))
    [ -e name ] && [ $tries -lt 110 ] || { echo "cannot make $PWD/lock" >&2 && return 1; }
    [ $tries != 100 ] || rmdir lock 2>/dev/null
    sleep 0.1
  done
  "$@"
  set -- $?
  rmdir lock
  return "$1"
}

# LINE: for the launch's runners. `templates/runner/slurm.sh` lists the kinds.
post() { locked append_to_inbox "$1"; }

append_to_inbox() { printf '%s\n' "$1" >>inbox; }

# ID NAME: whether the jobs of that launch could have this name. Any other folder with a file `name` is not ours.
names_jobs_of() {
  case ${2#"$1".} in "$2" | '' | *[!0-9a-f]*) false ;; esac
}

# Enters the folder of the launch $id, and sets $name to that of its jobs and $last to the number of its last batch.
enter_launch() {
  cd "$folder/$id" 2>/dev/null && [ -f name ] && read -r _ name <name && names_jobs_of "$id" "$name" || return
  last=0
  for entry in round-*; do [ "${entry#round-}" = '*' ] || [ "${entry#round-}" -le $last ] || last=${entry#round-}; done
}
