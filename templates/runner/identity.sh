# shellcheck shell=sh
# A part of the runner: the home, and links from it into a volume.

sweep_make_home() { mkdir -p "$1" || sweep_give_up no-home "$(id -u):$(id -g) cannot make $1"; }

# PATH TARGET. They are one file if the home is the folder, or another link leads there. In a home on a volume,
# another container may be making the same link.
sweep_point() {
  # shellcheck disable=SC3013 # dash and busybox have -ef
  [ "$1" -ef "$2" ] || { { [ ! -e "$1" ] || mv "$1" "$1.of-the-image"; } && ln -sn "$2" "$1"; } || [ -h "$1" ]
}

# PATH TARGET IS_FOLDER. What an entrypoint has linked already stays. A new target starts as a copy of
# what the image has at that path.
sweep_link() {
  [ ! -h "$1" ] || return 0
  {
    mkdir -p "${1%/*}" "${2%/*}" &&
      if [ -e "$1" ] && [ ! -e "$2" ]; then cp -R "$1" "$2"; fi &&
      if [ "$3" = 1 ]; then mkdir -p "$2"; else [ -e "$2" ] || touch "$2"; fi &&
      sweep_point "$1" "$2"
  } || sweep_give_up no-home "$(id -u):$(id -g) cannot link $1 to $2"
}
