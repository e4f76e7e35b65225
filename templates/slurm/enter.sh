# shellcheck shell=sh disable=SC2015,SC2093
# On a job's node: runs a command in the image that the job's runner is in, if it is in one. Starting the image again
# would give another container, from which the runs cannot be seen.
#
# Its arguments: the end of the path of the batch's runner, the container's name, and the command.

runner=$1 container=$2 own=$(readlink /proc/self/ns/mnt)
shift 2
# shellcheck disable=SC2013 # they are numbers
for process in $(grep -lsF "$runner" /proc/[0-9]*/cmdline | cut -d/ -f3); do
  grep -qsF "sweep_container=$container " "/proc/$process/cmdline" || continue
  theirs=$(readlink "/proc/$process/ns/mnt") && [ "$theirs" != "$own" ] || continue
  nsenter --target "$process" --user --mount --preserve-credentials /bin/sh -c : ||
    { echo "sweep: cannot enter the run's container; that takes nsenter, and a runtime that is not setuid" >&2 && exit 1; }
  exec nsenter --target "$process" --user --mount --preserve-credentials "$@"
done
exec "$@"
