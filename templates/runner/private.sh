# shellcheck shell=sh disable=SC2154,SC2086,SC2034
# A part of the runner: gives each attempt its own copy of the code to work in, and moves what it creates there to the
# run's folder. The next attempt gets those files back.

sweep_note_code() {
  true >"$sweep_work/before-setup" || exit
}

# What `setup` has made may be large, as an environment or data is, so those files are only linked.
sweep_copy_code() {
  sweep_code=$(cd "$sweep_work/code" && pwd -P) sweep_folder=$(pwd -P) sweep_copy=$sweep_work/code-$sweep_run
  case $sweep_folder/ in "$sweep_code"/*) ;; *) return 0 ;; esac
  rm -rf "$sweep_copy"
  cp -al "$sweep_code" "$sweep_copy" || { rm -rf "$sweep_copy" && cp -a "$sweep_code" "$sweep_copy"; } || return
  (cd "$sweep_code" && find . \( -name .git -o -name site-packages \) -prune -o -type f \
    \( ! -newer "$sweep_work/before-setup" -o -size -2048 \) -print) >"$sweep_copy.own" || return
  sweep_copy_files "$sweep_code" "$sweep_copy" "$sweep_copy.own" && cd "$sweep_copy" || return
  sweep_list_files >"$sweep_copy.before" || return
  [ ! -s "$SWEEP_RUN_DIR/.sweep-created" ] || sweep_copy_files "$SWEEP_RUN_DIR" "$PWD" "$SWEEP_RUN_DIR/.sweep-created"
  sweep_own_code=$sweep_copy
  cd ".${sweep_folder#"$sweep_code"}" || return
}

# FROM TO LIST. Unlike `cp`, `tar` replaces a file and leaves alone what it was linked to.
# GNU's exits with 1 only if a file has changed as it was read, and counts a link that is made or removed as a change.
sweep_copy_files() {
  [ -s "$3" ] || return 0
  # shellcheck disable=SC2016 # the inner shell expands them
  tr '\n' '\000' <"$3" | (cd "$1" && xargs -0 /bin/sh -c '{
      { tar -cf - "$@" || { [ $? = 1 ] && tar --version | grep -q GNU; } || echo >&8; } | (cd "$0" && tar -xof -) || echo
    } 8>&1 | { ! read -r failure; }' "$2")
}

sweep_list_files() { find . \( -name .git -o -name __pycache__ \) -prune -o \( -type f -o -type l \) -print; }

# Some `find`s compare only whole seconds, so new files are also told by their names.
sweep_copy_created_files() {
  cd "$sweep_own_code" && sweep_list_files >"$sweep_copy.after" || return
  {
    sort "$sweep_copy.before" "$sweep_copy.before" "$sweep_copy.after" | uniq -u
    find . \( -name .git -o -name __pycache__ \) -prune -o -type f -newer "$sweep_copy.before" -print
  } | sort -u >"$SWEEP_RUN_DIR/.sweep-created" && sweep_copy_files . "$SWEEP_RUN_DIR" "$SWEEP_RUN_DIR/.sweep-created"
}

sweep_keep_created_files() {
  [ -n "$sweep_own_code" ] || return 0
  if sweep_remarks=$(sweep_copy_created_files 2>&1); then
    cd / && rm -rf "$sweep_copy" "$sweep_copy".*
  else
    printf '%s\n' "$sweep_remarks" | head -n 20 >&6
    echo "sweep: what the run created in its working folder could not be kept in $SWEEP_RUN_DIR" >&6
    [ $sweep_status != 0 ] || sweep_status=1
  fi
}
