#!/bin/sh
# Reads run folders for `src/targets/folder_reader.rs`, which sends this to a shell and then calls its functions.
#
# An answer is made of fields. Each ends with `$sweep_end` and a newline; that is a random word, which no name and no
# file holds. A list of fields ends with an empty one. Nothing here reads the standard input, which has the next calls.
# shellcheck disable=SC2154 # The caller sets `sweep_end`.

exec 3>&1
export LC_ALL=C

sweep_field() { printf '%s%s\n' "$1" "$sweep_end"; }

# Passes on what a command prints, and then answers with an empty field and with a field of its complaints.
sweep_try() {
  sweep_complaints=$("$@" 2>&1 >&3) && sweep_complaints=''
  sweep_field ''
  sweep_field "$sweep_complaints"
}

# Answers with the tools that are missing.
sweep_greet() {
  sweep_missing=''
  for sweep_tool in dd find readlink stat; do
    command -v $sweep_tool >/dev/null || sweep_missing="$sweep_missing $sweep_tool"
  done
  # An entry is its mode in hex, its size, its time in seconds, that time with its fraction, and its path.
  if stat -c %f / >/dev/null 2>&1; then
    sweep_flag=-c sweep_format="%f %s %Y %y|%n$sweep_end"
  else
    sweep_flag=-f sweep_format="%Xp %z %m %Fm|%N$sweep_end"
  fi
  sweep_field "$sweep_missing"
}

sweep_now() { sweep_field "$(date +%s)"; }

# Takes the arguments of `find`.
sweep_find() { sweep_try find "$@" -exec stat "$sweep_flag" "$sweep_format" {} +; }

sweep_stat() { sweep_try stat "$sweep_flag" "$sweep_format" "$@"; }

# Answers with each path as it is without links, and a newline.
sweep_resolve() {
  for sweep_path; do
    readlink -f "$sweep_path" 2>/dev/null
    sweep_field ''
  done
}

# Answers with the start of the file `$1`, up to `$2` blocks of 256 KiB, so that a file that grows has an end too.
sweep_read() {
  # A pipe that has taken the file's place would never end.
  if [ -p "$1" ]; then set -- /dev/null 1; fi
  sweep_try dd if="$1" bs=262144 count="$2"
}
