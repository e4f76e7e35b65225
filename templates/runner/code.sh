# shellcheck shell=sh disable=SC2154
# A part of the runner: puts the code in place, before `setup`.

# The image's own code must never run in place of the snapshot, so any failure here is fatal.
sweep_unpack() {
  [ "$(sha256sum <"$sweep_input/code.tar.gz" | cut -c1-64)" = "$1" ] || sweep_give_up bad-snapshot "the code snapshot is damaged"
  mkdir -p "$sweep_work/code"
  cd "$sweep_work/code" || exit
  gzip -dc "$sweep_input/code.tar.gz" | tar -xf -
}

sweep_enter() { cd "./$1" || sweep_give_up no-workdir "the code has no folder $1"; }
