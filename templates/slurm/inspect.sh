# shellcheck shell=sh disable=SC2154
# Prints what `src/targets/slurm/site.rs` reads, and makes nothing. `ask_about_batch` calls the functions below.

prepare_for_slurm

# NAME PATH: whether the user can write there, or could make it.
can_write() {
  section "$1"
  while [ ! -e "$2" ] && [ -n "$2" ]; do set -- "$1" "${2%/*}"; done
  [ ! -d "${2:-/}" ] || [ ! -w "${2:-/}" ] || echo yes
}

# NAME PATH
exists() {
  section "$1"
  [ ! -e "$2" ] || echo yes
}

# [PATH]: prints the path of a `sweep` that can steer a launch on Slurm, trying that one first.
find_program() {
  section program
  for program in "$1" "$(command -v sweep)" "$HOME/.local/bin/sweep" "$HOME/.cargo/bin/sweep"; do
    ! "$program" steer --help 2>/dev/null </dev/null | grep -q slurm || { printf %s "$program" && return; }
  done
}

# NAME TASKS OPTION...: sbatch's opinion of an array, after its exit code.
try_array() {
  section "$1"
  tasks=$(($2 < largest ? $2 : largest))
  shift 2
  answer=$(sbatch --test-only --array=0-$((tasks - 1)) "$@" --wrap=true 2>&1 </dev/null)
  printf '%s\n' $? "$answer"
  ! is_no_answer "$answer" || { echo "$answer" >&2 && exit 15; }
}

config=$(scontrol show config </dev/null) || exit 15
section folder
printf %s "$folder"
section config
config=$(printf '%s\n' "$config" | grep -E '^(SLURM_VERSION|MaxArraySize|SchedulerParameters|PreemptType|ProctrackType) ')
printf %s "$config"
section partitions
scontrol --oneliner --all show partition </dev/null || exit 15
largest=$(echo "$config" | sed -n -e 's/^MaxArraySize *= *//p' -e 's/.*max_array_tasks=\([0-9]*\).*/\1/p' | sort -n | sed q)
ask_about_batch
