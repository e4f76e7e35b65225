# shellcheck shell=sh disable=SC2154,SC2086,SC2015
# Submits the batch number $round of the launch $id, all of it or nothing. Its files come as a tar archive on stdin.
#
#   $name, $key   the name of the launch's jobs, and the word that stands for its sweep
#   $call         tells this submission from others. After a dropped connection, the script is sent again
#   $resumes      is set if the batch may be there already, in part or whole
#   $known        ` ID:ROUND ` for the last batch of each launch of the sweep that is no rival; empty if none can be
#   submit_batch  calls `array` and `offer`
#
# The folder comes first, so that rivals see it. Then the arrays are submitted held. The file `jobs` commits the batch,
# and only then are they released.

# The script goes on to the end when its client has gone.
trap '' HUP INT PIPE
prepare_for_slurm
batch=$folder/$id/round-$round stage=$folder/.new-$call-$$
ids='' jobs='' is_placed='' has_doubts='' has_handed_over=''

is_own() { [ "$(cat "$batch/call" 2>/dev/null)" = "$call" ]; }

# COMMAND...: repeats a Slurm command for as long as a busy controller usually takes.
insist() {
  for pause in 1 2 4 8; do
    "$@" </dev/null && return
    sleep $pause
  done
  "$@" </dev/null
}

# SCRIPT: prints the ids of the waiting jobs whose script's path begins like that.
find_jobs() {
  listing=$(insist squeue -h -a --me --name="$name,$name.steer" --states=PENDING -o '%F %o') || return
  printf '%s\n' "$listing" | while read -r job script; do case $script in "$1"*) echo "$job" ;; esac; done
}

# JOB...: they were submitted or found by their name a moment ago, so their ids are still theirs.
cancel() { insist scancel --quiet "$@"; }

remove_batch() {
  if [ "$round" = 0 ]; then set -- "$folder/$id"; else set -- "$batch"; fi
  mv "$1" "$stage.gone" && rm -rf "$stage.gone"
}

# CODE: takes back all that was made, and exits.
give_up() {
  doubtful=''
  [ -z "$has_doubts" ] || doubtful=$(find_jobs "$batch/") || exit 14
  [ -z "$ids$doubtful" ] || cancel $ids $doubtful || exit 14
  # Runs that a live container has got cannot be taken back, so their description stays.
  [ -z "$has_handed_over" ] || { commit; exit 14; }
  [ -z "$is_placed" ] || ! is_own || remove_batch
  exit "$1"
}

commit() { printf %s "$jobs" >"$batch/jobs.new" && mv "$batch/jobs.new" "$batch/jobs"; }

release() {
  [ -z "$ids" ] || insist scontrol release "$(echo $ids | tr ' ' ,)"
}

# Deals with the batch's folder, if that is there already. It returns only if the folder is gone afterwards.
take_over() {
  is_own || { [ -n "$resumes" ] && [ "$(cat "$folder/$id/name" 2>/dev/null)" = "$key $name" ]; } || exit 11
  # A script outlives its client and its connection, so the one that made the folder may still be at work.
  waited=0
  while [ ! -e "$batch/jobs" ] && [ $waited -lt 120 ] && [ -n "$(find "$batch" -prune -mmin -2 2>/dev/null)" ]; do
    sleep 1
    waited=$((waited + 1))
  done
  [ -d "$batch" ] || return 0
  waiting=$(find_jobs "$batch/") || exit 14
  if [ -e "$batch/jobs" ]; then
    for job in $waiting; do ! grep -q " $job\$" "$batch/jobs" || ids="$ids $job"; done
    release || exit 14
    exit 0
  fi
  [ -z "$waiting" ] || cancel $waiting || exit 14
  remove_batch || exit
}

# `mv` puts a whole folder in place, and fails if another of that name has anything in it.
place_batch() {
  if [ "$round" = 0 ]; then
    [ ! -e "$folder/$id" ] || take_over
    chmod 700 "$stage/$id" || exit
    mv "$stage/$id" "$folder/" || exit 11
  else
    [ "$(cat "$folder/$id/name" 2>/dev/null)" = "$key $name" ] || exit 12
    [ ! -e "$batch" ] || take_over
    # A batch that brings no secrets has those of the one before it.
    secrets=$folder/$id/round-$((round - 1))/secrets own=$stage/$id/round-$round
    [ -e "$own/secrets" ] || [ ! -e "$secrets" ] || ln "$secrets" "$own/" 2>/dev/null || cp -p "$secrets" "$own/" || exit
    [ ! -e "$stage/$id/code.tar.gz" ] || mv "$stage/$id/code.tar.gz" "$folder/$id/" || exit
    mv "$own" "$folder/$id/" || exit 11
  fi
  is_placed=1
}

# Gives up if the sweep has a batch that the client has not seen, and prints the headers for the client to judge.
refuse_rivals() {
  [ -n "$known" ] || return 0
  for file in "$folder"/*/name; do
    other=${file%/name}
    read -r other_key _ 2>/dev/null <"$file" && [ "$other_key" = "$key" ] && [ "${other##*/}" != "$id" ] || continue
    case $known in
    *" ${other##*/}:"*) seen=${known#*" ${other##*/}:"} && [ -e "$other/round-$((${seen%% *} + 1))" ] || continue ;;
    esac
    for description in "$other"/round-*/description; do head -n 1 "$description"; done
    give_up 10
  done
}

# NUMBER AFTER OPTION...: submits an array, held. AFTER is the number of the array that it waits for, or `-`.
array() {
  number=$1 script=$batch/array-$1.sh earlier=''
  # It also waits for all that this one waits for, since a cancel ends an array before its turn.
  [ "$2" = - ] || eval "earlier=\$chain_of_$2"
  [ -z "$earlier" ] || set -- "$@" "--dependency=${dependency:+$dependency,}afterany$earlier"
  shift 2
  for try in 1 2 3; do
    if reply=$(sbatch --parsable --hold "$@" "$script" 2>"$stage/complaint" </dev/null); then
      job=$(printf '%s\n' "$reply" | sed -nE 's/^([0-9]+)(;.*)?$/\1/p' | tail -n 1)
    elif is_no_answer "$(cat "$stage/complaint")"; then
      job=''
    else
      cat "$stage/complaint" >&2
      give_up 13
    fi
    [ -z "$job" ] || break
    # Without a reply, the job may exist all the same.
    has_doubts=1
    job=$(find_jobs "$script") || exit 14
    job=$(echo "$job" | sed q)
    [ -z "$job" ] || break
    [ $try != 3 ] || { cat "$stage/complaint" >&2 && give_up 15; }
  done
  eval "chain_of_$number=\$earlier:\$job"
  ids="$ids $job" jobs="$jobs$number $job
"
}

# NUMBER ROUND CONTAINER: offers the runs of this batch's array to a live container, and fails if that takes no more.
# `templates/runner/slurm.sh` has the other side.
offer() {
  turn=1 link=$folder/$id/round-$2/$3.offer
  while [ "$(readlink "$link-$turn")" != closed ]; do
    if [ -L "$link-$turn" ]; then
      turn=$((turn + 1))
    elif ln -sn "../round-$round/offer-$1" "$link-$turn" 2>/dev/null; then
      has_handed_over=1 jobs="$jobs$1 offered
"
      rm -f "$batch/array-$1.sh" "$batch/array-$1.plan"
      # Without this line, the container still finds the offer before it ends.
      (cd "$folder/$id" && post "offer $2 $3")
      return 0
    else
      [ -L "$link-$turn" ] || break
    fi
  done
  return 1
}

trap 'rm -rf "$stage"' EXIT
mkdir -p "$folder" && mkdir -m 700 "$stage" && tar -xmof - -C "$stage" && [ -e "$stage/complete" ] || exit
place_batch
refuse_rivals
submit_batch
if [ -n "$has_doubts" ]; then
  for job in $(find_jobs "$batch/"); do
    case "$ids " in *" $job "*) ;; *) cancel "$job" ;; esac
  done
fi
is_own || give_up 12
commit || give_up 1
release || give_up 15
# A search has a batch for each run, and quotas count files.
[ -n "$ids" ] || rm -f "$batch/runner.sh" "$batch/plan.sh"
