# shellcheck shell=sh disable=SC2154,SC2034
# A part of the runner: this container is one of several workers of one run.

# Workers write the same file at once, and none may read it half written.
sweep_file() {
  { printf %s "$2" >"$SWEEP_RUN_DIR/.$1.$SWEEP_WORKER" && mv -f "$SWEEP_RUN_DIR/.$1.$SWEEP_WORKER" "$SWEEP_RUN_DIR/$1"; } || exit
}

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
    sweep_pause
  done
}

# EXIT CODE for a cancel, which keeps the Job from deleting the other workers with their logs.
# A worker never retries alone, and never skips its part because another has finished its own.
sweep_join_workers() {
  sweep_cancel_code=$1 sweep_retries=0
  eval "set -- \$sweep_about_${sweep_runs# }"
  sweep_runs='' sweep_count=0 sweep_folder=$sweep_dirs/$2 sweep_afresh=$8
  sweep_add "$1" "$2" "$3" "$4" "$5" "$6" $(($7 + sweep_restart)) "$8"
  [ -z "$sweep_keeps" ] || sweep_prepare="sweep_claim_folder; $sweep_prepare" sweep_keeps=''
  trap '! grep -qs " cancelled exit=[0-9]* try=[0-9]* at=[1-9]" "$sweep_work/records" || exit $sweep_cancel_code' EXIT
}
