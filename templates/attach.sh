#!/bin/sh
# Becomes a shell, or a command, with the folder and the variables of a run that is going on in this
# container. They are read from the run's own process, so that no secret is written down.
# Comment lines and indentation are stripped before it is sent.
#
# Its arguments: a pattern for the run's SWEEP_PROC, the terminal's type or nothing, and the command if any.

sweep_mark=$1 sweep_term=$2
shift 2

sweep_fail() {
  echo "sweep: $1" >&2
  exit 1
}

# PID: its variables, as quoted words. As octal numbers, they can pass through any sed.
sweep_variables() {
  # shellcheck disable=SC2059 # it holds nothing but octal escapes
  printf "'$(od -An -v -to1 "/proc/$1/environ" | tr -d '\n' | sed 's/ 047/ 047 134 047 047/g; s/ 000/ 047 040 047/g; s/ /\\/g')'"
}

# The run's oldest process, leaving aside those that were attached to it.
sweep_find() {
  grep -Els "SWEEP_PROC=$sweep_mark;" /proc/[0-9]*/environ | cut -d/ -f3 | while read -r sweep_pid; do
    grep -Eqs "SWEEP_ATTACHED=$sweep_mark;" "/proc/$sweep_pid/environ" || sed 's/ (.*)//' "/proc/$sweep_pid/stat"
  done | cut -d' ' -f1,21 | sort -k2,2n -k1,1n | sed 's/ .*//;q'
}

sweep_is_name() { case $1 in '' | [0-9]* | *[!A-Za-z0-9_]*) false ;; esac; }

# FOLDER...: whether one of them describes the terminal $sweep_term.
sweep_knows_terminal() {
  for sweep_folder; do
    for sweep_file in "$sweep_folder"/*/"$sweep_term"; do [ ! -e "$sweep_file" ] || return 0; done
  done
  false
}

[ -r /proc/self/environ ] || sweep_fail "attaching needs Linux's /proc"
sweep_tries=0
until
  sweep_pid=$(sweep_find 2>/dev/null)
  sweep_theirs=$(sweep_variables "${sweep_pid:-none}" 2>/dev/null)
  [ "$sweep_theirs" != "''" ]
do
  sweep_tries=$((sweep_tries + 1))
  [ $sweep_tries -lt 20 ] || sweep_fail "the run's process is not there, or belongs to another user than $(id -u); if an entrypoint changes the user, set identity.uid"
  sleep 1
done
cd -P "/proc/$sweep_pid/cwd" || exit

# When the run ends, this hangs up as a terminal would. It is no child of the command, which might wait for it.
( (
  trap '' TERM TSTP INT
  while kill -0 "$sweep_pid" && kill -0 $$; do sleep 1; done
  kill -0 "$sweep_pid" || kill -HUP $$
) & ) </dev/null >/dev/null 2>&1

sweep_forget() { for sweep_word; do ! sweep_is_name "${sweep_word%%=*}" || command unset "${sweep_word%%=*}"; done; }
sweep_learn() { for sweep_word; do ! sweep_is_name "${sweep_word%%=*}" || command export "${sweep_word?}"; done; }
sweep_ours=$(sweep_variables $$) sweep_here=$PWD
eval "sweep_forget $sweep_ours; sweep_learn $sweep_theirs" 2>/dev/null
export SWEEP_ATTACHED="$SWEEP_PROC" PWD="$sweep_here"

if [ -n "$sweep_term" ]; then
  export TERM="$sweep_term"
  # Few images know the newer terminals, all of which can pass for an xterm.
  for sweep_term in "$TERM" xterm-256color; do
    if sweep_knows_terminal "${TERMINFO:-$HOME/.terminfo}" /etc/terminfo /lib/terminfo /usr/share/terminfo; then
      TERM=$sweep_term
      break
    fi
  done
fi
[ $# -gt 0 ] || set -- "$(command -v bash || command -v sh || echo /bin/sh)"
exec "$@"
