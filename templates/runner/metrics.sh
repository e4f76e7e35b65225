# shellcheck shell=sh disable=SC2154,SC2086,SC2034,SC2030,SC2031
# A part of the runner: finds the last, lowest and highest value of each of [metrics], for the records to carry.
# `src/analysis/results/line.rs` reads a line in the same way, and one table of cases holds both to that.
#
# The plan defines `sweep_each F`, which calls `F SLOT NAME FIELD` for each metric, and `sweep_mentions TEXT`.
# Lines are taken apart by field splitting, since cutting off a long prefix takes these shells quadratic time.

# Looks at $sweep_line, in the filter of an attempt. The file is overwritten in place: to truncate it would flush it.
sweep_measure() {
  sweep_mentions "$sweep_line" || return
  sweep_under='' sweep_outer='' sweep_changed=''
  sweep_scan
  [ -n "$sweep_changed" ] || return
  sweep_values=''
  sweep_each sweep_tell
  echo "${sweep_values# }" 1<>"$sweep_pipe.values"
}

# Each piece between two of `=` and `:` starts with a value and ends with a name.
sweep_scan() {
  set -f
  sweep_text=$sweep_line
  case $sweep_line in *"$sweep_escape"*) sweep_uncolour ;; esac
  case $sweep_text in *\"*) sweep_is_balanced || sweep_unbrace ;; esac
  IFS='=:'
  set -- $sweep_text
  unset IFS
  sweep_key=''
  while [ $# -gt 0 ]; do
    while case $sweep_key in *[[:space:]]) ;; *) false ;; esac; do sweep_key=${sweep_key%?}; done
    sweep_piece=$1 sweep_next=$2
    ! sweep_mentions "$sweep_key" || sweep_each sweep_match
    case $1 in *[\{\}]*) sweep_nest ;; esac
    sweep_key=$1
    shift
  done
}

sweep_uncolour() {
  IFS=$sweep_escape
  set -- .$sweep_line
  unset IFS
  sweep_text=${1#.}
  shift
  for sweep_piece; do
    case $sweep_piece in \[*) sweep_piece=${sweep_piece#*[A-Za-z]} ;; \(B*) sweep_piece=${sweep_piece#??} ;; esac
    sweep_text=$sweep_text$sweep_piece
  done
}

sweep_is_balanced() {
  IFS=\{
  set -- .$sweep_text.
  sweep_opens=$# IFS=\}
  set -- .$sweep_text.
  [ $# = $sweep_opens ]
}

# A brace in a string, as in a sample of generated code, opens or closes no table.
sweep_unbrace() {
  IFS=\"
  set -- .$sweep_text.
  sweep_text='' sweep_quoted=0 IFS='{}'
  for sweep_piece; do
    if [ $sweep_quoted = 0 ]; then
      sweep_text=$sweep_text$sweep_piece
    else
      for sweep_name in $sweep_piece; do sweep_text=$sweep_text$sweep_name; done
    fi
    sweep_text=$sweep_text\"
    while case $sweep_piece in *\\\\) ;; *) false ;; esac; do sweep_piece=${sweep_piece%??}; done
    case $sweep_piece in *\\) ;; *) sweep_quoted=$((1 - sweep_quoted)) ;; esac
  done
  sweep_text=${sweep_text#.} && sweep_text=${sweep_text%??}
}

# Follows the braces of $sweep_piece. $sweep_under holds the keys around this place, as in `val.`, and
# $sweep_outer what it held before each open brace. A table in a list has no name, and gets one that no metric has.
sweep_nest() {
  sweep_text=${sweep_piece%%\{*} sweep_name=''
  case $sweep_text in *[![:space:]]*) ;; *)
    case $sweep_key in *[\"\']*[\"\']) sweep_name=${sweep_key%?} && sweep_name=${sweep_name##*[\"\']}. ;; esac ;;
  esac
  sweep_opens='' sweep_text=.$sweep_piece.
  IFS=\{
  for sweep_text in $sweep_text; do
    if [ -n "$sweep_opens" ]; then
      sweep_name=${sweep_name:-${sweep_outer:+=}}
      sweep_outer=$sweep_under:$sweep_outer sweep_under=$sweep_under$sweep_name sweep_name=''
    fi
    sweep_opens=1 sweep_text=.$sweep_text.
    IFS=\}
    set -- $sweep_text
    while [ $# -gt 1 ]; do
      sweep_under=${sweep_outer%%:*} sweep_outer=${sweep_outer#*:}
      shift
    done
  done
  unset IFS
}

sweep_match() {
  case $2 in "$sweep_under"?*) sweep_name=${2#"$sweep_under"} ;; *) return ;; esac
  case " $sweep_key" in
  *\""$sweep_name"\" | *\'"$sweep_name"\' | *[][:space:],\;\|\(\)\{\}\>\"\'[]"$sweep_name") ;;
  *) return ;;
  esac
  sweep_number || return
  sweep_changed=1
  eval "sweep_last_$1=\$sweep_value; set -- $1 \$sweep_min_$1 \$sweep_max_$1"
  [ $sweep_value != nan ] || return
  sweep_text="$sweep_value $sweep_size $sweep_digits"
  if [ $# = 1 ] || [ $((sweep_size == $3 ? sweep_digits < $4 : sweep_size < $3)) = 1 ]; then eval "sweep_min_$1=\$sweep_text"; fi
  if [ $# = 1 ] || [ $((sweep_size == $6 ? sweep_digits > $7 : sweep_size > $6)) = 1 ]; then eval "sweep_max_$1=\$sweep_text"; fi
}

# Reads the number that $sweep_piece starts with. Nothing but a number gets past this, and into a record.
# The shell has no floats, so numbers are ordered by $sweep_size, and then by their first 18 $sweep_digits.
sweep_number() {
  sweep_text=$sweep_piece
  while case $sweep_text in [[:space:]]*) ;; *) false ;; esac; do sweep_text=${sweep_text#?}; done
  case $sweep_text in
  [\"\']*) sweep_text=${sweep_text#?} ;;
  tensor\(* | tf.Tensor\(* | [Aa]rray\(* | np.float[136][624]\(* | np.int[36][24]\(*)
    sweep_text=${sweep_text#*\(}
    # A list of one is a number too.
    case $sweep_text in \[*) case ${sweep_text#"${sweep_text%%[!0-9A-Za-z_.+[-]*}"} in \]*) sweep_text=${sweep_text#?} ;; esac ;; esac
    ;;
  esac
  sweep_value=${sweep_text%%[!0-9A-Za-z_.+-]*}
  [ ${#sweep_value} -le 400 ] || return
  case $sweep_text:$sweep_next in "$sweep_value"[/:][0-9]*) return 1 ;; esac
  case $sweep_value in *[!0-9+-]*) ;; *) case $sweep_text in "$sweep_value",[0-9]*) return 1 ;; esac ;; esac
  while case $sweep_value in *.) ;; *) false ;; esac; do sweep_value=${sweep_value%.}; done
  sweep_text=${sweep_value#[+-]} sweep_power=0
  case $sweep_value in -*) sweep_sign=- ;; *) sweep_sign='' ;; esac
  case $sweep_text in
  [Nn][Aa][Nn]) sweep_value=nan && return ;;
  [Ii][Nn][Ff] | [Ii][Nn][Ff][Ii][Nn][Ii][Tt][Yy]) sweep_value=${sweep_sign}inf sweep_size=${sweep_sign}99999 sweep_digits=0 && return ;;
  *[eE]*) sweep_power=${sweep_text#*[eE]} sweep_text=${sweep_text%%[eE]*} ;;
  esac
  case $sweep_text in '' | . | *[!0-9.]* | *.*.*) return 1 ;; esac
  sweep_size=${sweep_power#[+-]}
  case $sweep_size in '' | *[!0-9]* | ?????*) return 1 ;; esac
  # With a zero in front, it would be octal.
  while case $sweep_size in 0?*) ;; *) false ;; esac; do sweep_size=${sweep_size#0}; done
  sweep_size=${sweep_power%%[0-9]*}$sweep_size sweep_whole=${sweep_text%.*}
  case $sweep_text in *.*) sweep_text=$sweep_whole${sweep_text#*.} ;; esac
  case $sweep_text in *[1-9]*) ;; *) sweep_value=${sweep_sign}0 sweep_size=0 sweep_digits=0 && return ;; esac
  sweep_zeros=${sweep_text%%[1-9]*}
  sweep_text=${sweep_text#"$sweep_zeros"}000000000000000000
  sweep_digits=$sweep_sign${sweep_text%"${sweep_text#??????????????????}"}
  sweep_size=$((sweep_size + ${#sweep_whole} - ${#sweep_zeros}))
  [ ${#sweep_value} -le 24 ] || sweep_value=$sweep_sign.${sweep_digits#-}e$sweep_size
  sweep_size=$sweep_sign$((sweep_size + 20000))
}

# Adds a metric's field to $sweep_values. One that has no value here keeps its field of $sweep_printed.
sweep_tell() {
  eval "set -- \"\$3\" \"\$sweep_last_$1\" \"\${sweep_min_$1%% *}\" \"\${sweep_max_$1%% *}\""
  sweep_text=${sweep_printed%% *} sweep_printed=${sweep_printed#* }
  [ -z "$2" ] || sweep_text=$1=$2
  [ -z "$3" ] || [ "$3,$4" = "$2,$2" ] || sweep_text=$sweep_text,$3,$4
  sweep_values="$sweep_values ${sweep_text:-$1=}"
}

# Prints the fields of the attempt that has ended. What its file says beats what it printed.
sweep_sum_up() {
  export LC_ALL=C
  read -r sweep_printed <"$sweep_pipe.values"
  sweep_printed=${sweep_printed:+$sweep_printed } sweep_values=''
  if [ -f "$sweep_pipe.json" ]; then
    while IFS= read -r sweep_line || [ -n "$sweep_line" ]; do
      [ -z "$sweep_secrets" ] || sweep_hide
      sweep_scan
    done <"$sweep_pipe.json"
  fi
  sweep_each sweep_tell
  echo "$sweep_values"
}

# Repeats the record $sweep_line with its run's values so far. A file that is being written differs between two readings.
sweep_repeat_values() {
  case $sweep_line in *' running '*) sweep_file=${sweep_line#*try=} ;; *) return ;; esac
  sweep_file=$sweep_work/$sweep_i.${sweep_file%% *}.values
  read -r sweep_text <"$sweep_file" && read -r sweep_again <"$sweep_file" && [ "$sweep_text" = "$sweep_again" ] &&
    printf %s "$sweep_line metrics $sweep_text$sweep_n"
}
