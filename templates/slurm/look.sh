# shellcheck shell=sh disable=SC2154,SC2015
# Prints the files of the launches whose id matches $id and whose sweep matches $key, and one listing of their jobs.
# With $only_headers it prints less, and does not ask Slurm. The files that stdin names are left out.
#
# The order matters. A job that `jobs` names was submitted before Slurm was asked, and the records of a job that had
# ended by then are complete.

export LC_ALL=C
known=$(cat)
[ -e "$folder" ] || exit 0
cd "$folder" || exit

launches='' names=''
for file in $id/name; do
  [ -f "$file" ] && read -r sweep name <"$file" || continue
  # shellcheck disable=SC2254 # it is a pattern
  case $sweep in $key) ;; *) continue ;; esac
  case ${file%/name}$name in *[!a-z0-9.-]*) continue ;; esac
  names_jobs_of "${file%/name}" "$name" || continue
  launches="$launches ${file%/name}" names=$names,$name
  section "$file"
  printf %s "$name"
done
[ -n "$launches" ] || exit 0

# PATTERN...: prints the names of those files of each launch that the client lacks.
new_files() {
  {
    printf '%s\n' "$known" "$known"
    for launch in $launches; do
      # shellcheck disable=SC2086 # they are patterns
      for pattern; do printf '%s\n' $launch/$pattern; done
    done
  } | sort | uniq -u | grep -v -e '[^a-z0-9./_-]' -e '^$'
}

# COMMAND...: prints each file that stdin names. Opening a file is what makes NFS look at it anew.
show() {
  echo
  xargs -r "$@" || section unreadable
}

if [ -n "$only_headers" ]; then
  new_files 'round-0/descriptio[n]' | show head -v -n 1
  exit 0
fi
new_files 'round-*/description' 'round-*/job[s]' | show tail -v -n +1
prepare_for_slurm
section now
date +%s
section squeue
SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 squeue -h -a --me --states=all --name="${names#,}" \
  -O 'Name:|,ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,EndTime:|,Reason:' </dev/null || exit 15
# Slurm says in a job's log why it has stopped the job, and that outlasts its own memory of it.
new_files 'round-*/*.log' | show tail -v -n 100 | grep -aE '^==> .*[.]log <==$|^==> unreadable <==$|oom.kill|memory limit|\*\*\* JOB '
new_files 'round-*/*.records' | show tail -v -n +1
new_files 'inbo[x]' 'not[e]' | show tail -v -n +1
