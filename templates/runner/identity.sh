# shellcheck shell=sh
# A part of the runner: the home, and links from it into a volume.

sweep_make_home() { mkdir -p "$1" || sweep_give_up no-home "$(id -u):$(id -g) cannot make $1"; }

# PATH TARGET IS_FOLDER. What an entrypoint has linked already stays. A new target starts as a copy of
# what the image has at that path.
sweep_link() {
  [ ! -h "$1" ] || return 0
  {
    mkdir -p "${1%/*}" "${2%/*}" &&
      if [ -e "$1" ]; then { [ -e "$2" ] || cp -R "$1" "$2"; } && mv "$1" "$1.of-the-image"; fi &&
      if [ "$3" = 1 ]; then mkdir -p "$2"; else [ -e "$2" ] || touch "$2"; fi &&
      ln -s "$2" "$1"
  } || sweep_give_up no-home "$(id -u):$(id -g) cannot link $1 to $2"
}
