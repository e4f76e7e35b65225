# shellcheck shell=sh disable=SC2154
# A part of the runner: keeps the values of [secrets] out of the log.

# VALUE...: notes each line of them, without the spaces and carriage return that it may lose on its way to the log.
# One that is shorter than 8 bytes would be found in all kinds of text.
sweep_note_secrets() {
  set -f
  IFS=$sweep_n$(printf '\r')
  # shellcheck disable=SC2048 # split into lines on purpose
  for sweep_line in $*; do
    sweep_line=${sweep_line#"${sweep_line%%[! ]*}"}
    sweep_line=${sweep_line%"${sweep_line##*[! ]}"}
    [ ${#sweep_line} -lt 8 ] || sweep_secrets=$sweep_secrets$sweep_line$sweep_n
  done
  unset IFS
  set +f
}

# Changes $sweep_line.
sweep_hide() {
  sweep_left=$sweep_secrets
  while [ -n "$sweep_left" ]; do
    sweep_secret=${sweep_left%%"$sweep_n"*} sweep_left=${sweep_left#*"$sweep_n"} sweep_clean=
    while case $sweep_line in *"$sweep_secret"*) ;; *) false ;; esac; do
      sweep_clean="$sweep_clean${sweep_line%%"$sweep_secret"*}[secret]" sweep_line=${sweep_line#*"$sweep_secret"}
    done
    sweep_line=$sweep_clean$sweep_line
  done
}
