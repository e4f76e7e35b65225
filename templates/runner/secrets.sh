# shellcheck shell=sh disable=SC2154
# A part of the runner: keeps the values of [secrets] out of the log.

# VALUE...: notes each line of them, without the spaces and carriage return that it may lose on its way to the log.
# One that is shorter than 8 bytes would be found in all kinds of text.
sweep_note_secrets() {
  set -f
  IFS=$sweep_n$(printf '\r')
  # shellcheck disable=SC2048 # split into lines on purpose
  for sweep_secret in $*; do
    sweep_secret=${sweep_secret#"${sweep_secret%%[! ]*}"}
    sweep_secret=${sweep_secret%"${sweep_secret##*[! ]}"}
    [ ${#sweep_secret} -lt 8 ] || sweep_secrets=$sweep_secrets$sweep_secret$sweep_n
  done
  unset IFS
  set +f
}

# Changes $sweep_text, for the filter of an image without awk.
sweep_hide_secrets() {
  set -f
  IFS=$sweep_n
  for sweep_secret in $sweep_secrets; do
    sweep_clean=''
    while case $sweep_text in *"$sweep_secret"*) ;; *) false ;; esac; do
      sweep_clean="$sweep_clean${sweep_text%%"$sweep_secret"*}[secret]" sweep_text=${sweep_text#*"$sweep_secret"}
    done
    sweep_text=$sweep_clean$sweep_text
  done
  unset IFS
}
