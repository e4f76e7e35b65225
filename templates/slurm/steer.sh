# shellcheck shell=sh disable=SC2154
# The batch script of the job that steers the launch $id in $folder, with the program $program. All that a steerer knows
# is in the launch's folder, so at its time limit the job just queues itself again.

work=$(mktemp -d "${TMPDIR:-/tmp}/sweep.XXXXXX") || exit
trap 'rm -rf "$work"' EXIT
cause=''
trap 'cause=stopped; kill -TERM $child' TERM
trap 'cause=${cause:-limit}; kill -TERM $child' USR1

# SQLite's locks are unsafe on NFS, and the user's config may name a login node.
SWEEP_STATE_DIR=$work SWEEP_SKIP_USER_CONFIG=1 "$program" steer --target=slurm --namespace="$folder" "$id" &
child=$!
while
  wait $child
  code=$?
  kill -0 $child 2>/dev/null
do :; done
[ "$cause" != limit ] || scontrol requeue "$SLURM_JOB_ID"
exit $code
