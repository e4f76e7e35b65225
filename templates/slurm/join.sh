# shellcheck shell=sh disable=SC2154,SC2086
# Runs "$@" as a further step of the task $task of the job $name, on its node number $worker. $streams is srun's option
# for them.

prepare_for_slurm
job=$(squeue -h -a --me --name="$name" --jobs="$task" --states=RUNNING -o %A </dev/null | grep -x '[0-9][0-9]*') ||
  { echo "sweep: Slurm does not list the job $task as running" >&2 && exit 1; }
exec srun --jobid="$job" --overlap --nodes=1 --ntasks=1 --relative="$worker" --cpu-bind=none --mpi=none --chdir=/ \
  --export=ALL --job-name=shell --quiet $streams "$@"
