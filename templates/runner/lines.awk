# The filter between a run and the container's log. It hides secrets, puts the run's name before each line, so that no
# output can pass for a record, and hands each line to `measure`. When it ends, it prints `summary` to stderr.
#
# It has to work in mawk, gawk, busybox's awk and the one of macOS. It travels in single quotes, so it holds none.
BEGIN {
  prefix = "[" ENVIRON["sweep_name"] "]"
  marker = "\037" ENVIRON["sweep_marker"]
  copy = ENVIRON["sweep_log_copy"]
  fold_width = ENVIRON["sweep_fold_width"] + 0
  # A secret may lose its spaces and line ends on its way to the log. A short one would be found in all kinds of text.
  secret_lines = split(ENVIRON["sweep_secrets"], secret_line, /[\r\n]/)
  for (n = 1; n <= secret_lines; n++) {
    gsub(/^ +| +$/, "", secret_line[n])
    if (length(secret_line[n]) >= 8) secret[++secrets] = secret_line[n]
  }
}

{
  line = unfinished $0
  unfinished = ""
  if (fold_width && length($0) == fold_width) {
    unfinished = line
  } else if (!(at = index(line, marker))) {
    pass_on(line)
  } else {
    # The runner writes its orders into the same pipe, perhaps in the middle of one of the lines of the run.
    unfinished = substr(line, 1, at - 1)
    obey(substr(line, at + length(marker)))
    if (is_whole) exit
  }
}

function obey(order) {
  if (order == "end") is_whole = 1
  else if (order == "doubt") is_in_doubt = 1
  # A value from outside the folder of the run is in doubt if another run has worked there too.
  else if (order == "outside") is_from_outside = 1
  else if (order == "shared") is_in_doubt += is_from_outside
  else if (order == "repeat") printf "%s", ENVIRON["sweep_running"] " again metrics" summary() "\n"
  else if (sub(/^value /, "", order) && measure_from_file(order)) write(prefix "= " order "\n")
  fflush()
}

END {
  if (!is_whole) exit 1
  if (unfinished != "") pass_on(unfinished)
  measure_file(ENVIRON["sweep_metrics_file"])
  print (is_in_doubt ? "?" : "") summary() > "/dev/stderr"
}

function pass_on(text) {
  if (secrets) text = without_secrets(text)
  measure(text)
  write_pieces(text, " ")
}

function without_secrets(text,  n, at, clean) {
  for (n = 1; n <= secrets; n++) {
    clean = ""
    while (at = index(text, secret[n])) {
      clean = clean substr(text, 1, at - 1) "[secret]"
      text = substr(text, at + length(secret[n]))
    }
    if (clean != "") text = clean text
  }
  return text
}

# More than 4,096 bytes would tear in the pipe that all runs share. A long line is halved, since some awks walk a
# whole string to cut one piece from it.
function write_pieces(text, gap,  half) {
  if (length(text) <= 3700) {
    write(prefix gap text "\n")
    return
  }
  half = int((length(text) + 7399) / 7400) * 3700
  write_pieces(substr(text, 1, half), gap)
  write_pieces(substr(text, half + 1), "+ ")
}

# The copy is a pipe that `folder.sh` reads, since a write that failed would end this program.
function write(text) {
  printf "%s", text
  fflush()
  if (copy == "") return
  printf "%s", text > copy
  fflush(copy)
}
