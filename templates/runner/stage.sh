# shellcheck shell=sh
# A part of the runner, for runs that read their parent's folder.

# FOLDER LAUNCH. A later launch of the parent moves its folder aside and fills a new one. A child that started from
# that would be recorded beside the metrics of the earlier parent.
sweep_check_parent() {
  [ -s "$1/.sweep-launch" ] && IFS=. read -r sweep_word _ <"$1/.sweep-launch" && [ "$sweep_word" != "$2" ] || return 0
  echo "sweep: the parent ran in the launch $2, but $1 now has the files of $sweep_word." \
    "Look at the parent sweep with 'sweep results FILE --folders', and apply this stage again."
  exit 1
}
