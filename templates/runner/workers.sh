# shellcheck shell=sh disable=SC2154,SC2034
# A part of the runner: this container is one of several workers of one run.

sweep_is_claimed() { [ "$(cat "$sweep_folder/.sweep-launch" 2>/dev/null)" = "$sweep_token" ]; }

# Whichever worker comes first moves another launch's folder aside, while the others wait.
sweep_claim_folder() {
  sweep_until=$(($(date +%s) + 120)) sweep_lock=$sweep_folder.claim-$sweep_token.$sweep_round.$sweep_restart
  mkdir -p "$sweep_dirs"
  until sweep_is_claimed; do
    if mkdir "$sweep_lock" 2>/dev/null; then
      if ! sweep_is_claimed; then
        [ "$sweep_afresh" = 0 ] || [ ! -d "$sweep_folder" ] || mv "$sweep_folder" "$sweep_folder.before-$SWEEP_LAUNCH_ID-$(date +%s)"
        mkdir -p "$sweep_folder"
        echo "$sweep_token" >"$sweep_folder/.sweep-launch"
      fi
      rmdir "$sweep_lock"
    elif [ ! -w "$sweep_dirs" ] || [ "$(date +%s)" -gt "$sweep_until" ]; then
      echo "sweep: cannot make $sweep_lock"
      exit 1
    fi
    sleep 0.1 2>/dev/null || sleep 1
  done
}

# EXIT CODE for a cancel, which keeps the Job from deleting the other workers with their logs.
# A worker never retries alone, and never skips its part because another has finished its own.
sweep_join_workers() {
  sweep_cancel_code=$1 sweep_retries=0 sweep_hook_exit=sweep_leave_workers
  eval "set -- \$sweep_about_${sweep_runs# }"
  sweep_folder=$sweep_dirs/$2 sweep_afresh=$9
  eval "sweep_about_$1='$1 $2 $3 $4 $5 $6 $7 $(($8 + sweep_restart)) $9'"
  [ -z "$sweep_keeps" ] || sweep_hook_prepare="sweep_claim_folder; $sweep_hook_prepare" sweep_keeps=''
}

sweep_leave_workers() {
  # shellcheck disable=SC2086 # the list has one number, and a space
  sweep_select $sweep_runs
  [ "$run_ending" != cancelled ] || [ -z "$run_started" ] || sweep_exit_code=$sweep_cancel_code
}
