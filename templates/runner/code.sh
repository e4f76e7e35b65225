# shellcheck shell=sh disable=SC2154
# A part of the runner: puts the code in place, before `setup`.
# The image's own code must never run in its stead, so any failure here is fatal.

sweep_enter() { cd "./$1" || sweep_give_up no-workdir "the code has no folder $1"; }

sweep_start_empty() {
  mkdir "$sweep_work/code" || exit
  cd "$sweep_work/code" || exit
}

# SHA-256 FILE
sweep_matches() {
  for sweep_tool in sha256sum gzip tar; do
    command -v $sweep_tool >/dev/null || sweep_give_up no-unpack "the image has no $sweep_tool"
  done
  [ "$(sha256sum <"$2" | cut -c1-64)" = "$1" ]
}

# SHA-256 FILE
sweep_unpack() {
  sweep_matches "$@" || sweep_give_up bad-snapshot "the code snapshot is damaged"
  sweep_start_empty
  gzip -dc "$2" | tar -xf - || sweep_give_up no-unpack "cannot unpack the code snapshot"
}
