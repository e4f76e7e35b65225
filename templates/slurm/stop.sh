# shellcheck shell=sh disable=SC2154,SC2086
# Stops all jobs of the launch $id, and with $removes deletes its folder. Its runs have $grace seconds to save.

enter_launch || exit 12
prepare_for_slurm

# A job's id may have been used again, so its name must match too.
cancel() { scancel --quiet --me --name="$name" "$@" </dev/null || exit 15; }

# `scancel` leaves only the site's KillWait, so a runner that is at work is asked through the inbox first. That also
# ends any job which Slurm starts again.
patience=$((grace + 10)) waited=0
post "cancel $last all" || patience=0
while :; do
  listing=$(squeue -h -a --me --name="$name" -o '%T %i' </dev/null) || exit 15
  listing=$(echo "$listing" | grep '^[A-Z_]* [0-9]') || break
  # A node that does not answer can keep a job COMPLETING for hours.
  [ $waited -lt $((patience + 60)) ] || break
  if [ $waited -ge $patience ]; then
    cancel
  else
    case $listing in *PENDING*) cancel --state=PENDING ;; esac
    idle=$(echo "$listing" | sed -E '/^(PENDING|RUNNING|COMPLETING) /d; s/.* //')
    [ -z "$idle" ] || cancel $idle
  fi
  pause=$((waited < 6 ? 1 : 3))
  case $waited,$listing in 0,*RUNNING*) sleep 1 ;; 0,*) ;; *) sleep $pause ;; esac
  waited=$((waited + pause))
done

# A steerer that is at work ends by itself, and may be the one that has asked for this.
if [ -e round-0/array-steer.sh ]; then
  if [ -n "$removes" ]; then set --; else set -- --state=PENDING; fi
  scancel --quiet --me --name="$name.steer" "$@" </dev/null || exit 15
fi
[ -n "$removes" ] || exit 0
# It is moved first, so that no one takes half of a launch for all of it.
cd "$folder" && mv "$id" ".deleted-$id-$$" || exit 12
# A batch may have been added meanwhile.
scancel --quiet --me --name="$name" </dev/null
rm -rf ".deleted-$id-$$" || exit 14
