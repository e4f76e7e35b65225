# shellcheck shell=sh disable=SC2154,SC2086
# The way from a run's output to the container's log.

# Progress bars become lines in `tr`, and each stage has to be kept from buffering. With no such `tr`, or no `awk`,
# `sweep_awk` stays empty.
sweep_choose_filter() {
  sweep_awk='' sweep_fold_width=''
  for sweep_tr in 'tr -u' 'stdbuf -oL tr' 'busybox tr' ''; do [ -z "$sweep_tr" ] || ! $sweep_tr a b || break; done
  [ -n "$sweep_tr" ] && [ ${#sweep_secrets} -lt 100000 ] || return 0
  case $(awk -W version) in
  mawk*)
    # Told not to buffer, mawk takes quadratic time over a line. The width is one that no line has by design.
    sweep_awk='awk -W interactive'
    [ "$sweep_tr" != 'stdbuf -oL tr' ] || ! fold -b || sweep_fold_width=1000003
    ;;
  *) ! awk 'BEGIN { fflush() }' || sweep_awk='awk' ;;
  esac
} </dev/null >/dev/null

# PIPE ORDER: has a filter `end`, `repeat` its values or `doubt` them, once it has passed on all that is in its pipe.
sweep_order_filter() { printf '\037%s\n' "sweep$$$2" 1<>"$1"; }

# RUN NAME: passes stdin on to the log, and then tells the runner, with the values of the metrics. The runner waits for
# that however long it takes, and never for the end of the pipe, which a process in the background may hold.
sweep_filter() {
  export LC_ALL=C sweep_name="$2" sweep_marker=sweep$$ sweep_secrets sweep_fold_width sweep_running sweep_metrics_file
  export sweep_earlier_values sweep_log_copy
  if [ -z "$sweep_tr" ]; then
    sweep_filter_lines "$1"
  elif [ -z "$sweep_fold_width" ]; then
    sweep_split_lines | sweep_filter_lines "$1"
  else
    sweep_split_lines | stdbuf -oL fold -b -w $sweep_fold_width | sweep_filter_lines "$1"
  fi
}

# Only this order shows that no stage was killed. It also ends the last line, without which mawk would repeat old ones.
sweep_split_lines() { $sweep_tr '\r\000' '\n ' && printf '\037%s\n' "${sweep_marker}end"; }

sweep_filter_lines() {
  sweep_log=whole sweep_values=''
  [ -n "$sweep_metrics_file" ] || sweep_scan_awk='' sweep_metrics_awk='function measure(text) {} function summary() {}
    function measure_file(path) {} function measure_from_file(text) {}'
  [ -z "$sweep_log_copy" ] || sweep_begin_log_copy
  if [ -z "$sweep_awk" ]; then
    sweep_filter_slowly || sweep_log='cut'
  elif ! sweep_values=$($sweep_awk "$sweep_lines_awk$sweep_n$sweep_scan_awk$sweep_n$sweep_metrics_awk" 2>&1 >&4); then
    # It was killed, or could not write. The run goes on, but lines are lost.
    sweep_log='cut' sweep_values=''
    sweep_filter_slowly
  fi
  [ -z "$sweep_log_copy" ] || sweep_end_log_copy
  sweep_values=${sweep_values##*"$sweep_n"}
  case $sweep_values in \?*) sweep_log='cut' sweep_values=${sweep_values#?} ;; esac
  # For the next attempt, which may resume.
  [ -z "$sweep_keeps" ] || [ -z "$sweep_values" ] || echo "$sweep_token$sweep_values" >"$SWEEP_RUN_DIR/.sweep-values"
  sweep_tell "filtered $1 $sweep_log $sweep_values"
}

# Does the work of `lines.awk`. The metrics are left to the client, so their file is added to the log.
sweep_filter_slowly() {
  sweep_unfinished='' sweep_status=0
  while IFS= read -r sweep_line || [ -n "$sweep_line" ]; do
    case $sweep_line in
    *"$sweep_marker"end | *"$sweep_marker"repeat)
      sweep_unfinished=$sweep_unfinished${sweep_line%?"$sweep_marker"*}
      case $sweep_line in *end) break ;; esac
      ;;
    *)
      sweep_pass_on "$sweep_unfinished$sweep_line" || sweep_status=1
      sweep_unfinished=''
      ;;
    esac
  done
  [ -z "$sweep_unfinished" ] || sweep_pass_on "$sweep_unfinished" || sweep_status=1
  if [ -f "$sweep_metrics_file" ]; then
    sweep_print "$sweep_running again file"
    # Its JSON may take several lines, and the client reads each line alone.
    sweep_line=$(tr '\n\r' '  ' <"$sweep_metrics_file") && sweep_pass_on "$sweep_line" || sweep_status=1
  fi
  return $sweep_status
} >&4

# LINE: to the log, and to its copy in the run's folder. It is printed as one string, since musl would write the newline
# of a long one by itself.
sweep_print() {
  [ -z "$sweep_copier_id" ] || printf %s "$1$sweep_n" >&7
  printf %s "$1$sweep_n"
}

# LINE: with the run's name, without secrets, and in pieces if it is long.
sweep_pass_on() {
  sweep_text=$1
  [ -z "$sweep_secrets" ] || sweep_hide_secrets
  if [ ${#sweep_text} -le 3700 ]; then
    sweep_print "[$sweep_name] $sweep_text"
    return
  fi
  printf '%s\n' "$sweep_text" | fold -b -w 3700 | {
    sweep_gap=' '
    while IFS= read -r sweep_text; do
      sweep_print "[$sweep_name]$sweep_gap$sweep_text" || exit
      sweep_gap='+ '
    done
  }
}
