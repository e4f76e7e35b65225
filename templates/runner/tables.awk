# Finds the new values in CSV, JSON and JSON-lines files, for `files.sh`. The plan calls `want` for each metric.
#
# A file is read whole each time, since some programs write it anew. Its values are new from where the last call ended,
# if the value there is still the same, and otherwise they all are. What it knows goes to stderr, a line for each file
# and metric: `known METRIC SIZE COUNT LAST PATH HAS_GIVEN HAS_GROWN`, with tabs between.

# `steps` are the names that its step may have, the finest first, with newlines between.
function want(field, name, path_pattern, steps,  count, step, n) {
  field_of[++metrics] = field
  pattern_of[metrics] = path_pattern
  value_of[metrics] = watch_name(name)
  count = split(steps, step, "\n")
  for (n = 1; n <= count; n++) step_of[metrics, n] = watch_name(step[n])
}

function watch_name(name,  parts, part) {
  if (!(name in number_of)) {
    number_of[name] = ++names
    metric_of[names] = names
    name_of[names] = name
    parts = split(name, part, ".")
    word_of[names] = part[parts]
  }
  return number_of[name]
}

/^known\t/ {
  split($0, cell, "\t")
  known[cell[2], cell[6]] = $0
}
/^folder / { folder = substr($0, 8) "/" }
/^\// { is_newer[$0] = 1 }
/^ *[0-9]+ \// {
  path = substr($0, index($0, "/"))
  if (!(path in size_of)) paths[++files] = path
  size_of[path] = $1
  for (n = 1; n <= metrics; n++) if (substr(path, length(folder) + 1) ~ pattern_of[n]) is_wanted[n, path] = 1
}
/^mode / { mode = $2 }

END {
  sort_paths()
  for (file = 1; file <= files; file++) look_at(paths[file])
  for (n = 1; n <= metrics && mode == "succeeded"; n++) {
    if (!givers[n]) print "sweep: `" name_of[value_of[n]] "` is in no file that its `from` matches" (example[n] == "" ? ", and there is none" : "; " example[n])
  }
  for (key in known) print known[key] > "/dev/stderr"
}

# Of version_9 and version_10, the shorter comes first.
function sort_paths(  n, at, path) {
  for (n = 2; n <= files; n++) {
    path = paths[n]
    for (at = n; at > 1 && (length(paths[at - 1]) == length(path) ? paths[at - 1] > path : length(paths[at - 1]) > length(path)); at--) paths[at] = paths[at - 1]
    paths[at] = path
  }
}

function look_at(path,  metric, was, is_read, first, has_given, has_grown, n) {
  for (metric = 1; metric <= metrics; metric++) {
    if (!((metric, path) in is_wanted)) continue
    split((metric, path) in known ? known[metric, path] : "", was, "\t")
    # A small file is often written anew with the same size.
    if (was[3] == size_of[path] && was[3] > 65536 && mode == "during") continue
    if (!is_read++) read_file(path)
    example[metric] = path " begins with " substr(first_line, 1, 300)
    if (!rows[metric]) continue
    first = was[4] && was[4] <= rows[metric] && row[metric, was[4]] == was[5] ? was[4] + 1 : 1
    # The run has written just what was there before it.
    has_grown = was[8] || mode != "before" && was[3] != size_of[path]
    if (!was[7] && !has_grown && path in is_newer) first = 1
    has_given = was[7] || mode != "before" && first <= rows[metric]
    for (n = first; n <= rows[metric] && mode != "before"; n++) order("value " field_of[metric] " " row[metric, n])
    if (has_given && givers[metric]++ == 1 && mode != "during") {
      print "sweep: `" name_of[value_of[metric]] "` is in several files, such as " path "; narrow its `from`"
      order("doubt")
    }
    known[metric, path] = "known\t" metric "\t" size_of[path] "\t" rows[metric] "\t" row[metric, rows[metric]] "\t" path "\t" has_given "\t" has_grown
  }
}

function order(text) {
  printf "%s", "\037" ENVIRON["sweep_marker"] text "\n"
  fflush()
}

function read_file(path,  text, is_json, offset, lines) {
  split("", rows)
  split("", found)
  columns = depth = 0
  under = unclosed = ""
  while ((getline text < path) > 0) {
    offset += length(text) + 1
    if (offset == length(text) + 1) sub(/^\357\273\277/, "", text)
    sub(/\r$/, "", text)
    if (!lines && text ~ /^[ \t]*(#|$)/) continue
    if (!lines++) is_json = (first_line = text) ~ /^[ \t]*[[{]/
    if (is_json) read_json(text)
    # A row without its newline may be half written, unless the run has succeeded.
    else if (offset <= size_of[path] || mode == "succeeded") read_csv(text)
  }
  close(path)
}

# An object counts once it is closed.
function read_json(text) {
  if (text ~ /^[{]/) {
    split("", found)
    depth = 0
    under = ""
  }
  scan(text)
  if (!depth) end_row()
}

function read_csv(text,  quotes, cells, n) {
  text = unclosed text
  quotes = text
  unclosed = gsub(/"/, "", quotes) % 2 ? text " " : ""
  if (unclosed != "") return
  if (!columns) separator = index(text, "\t") ? "\t" : index(text, ",") || !index(text, ";") ? "," : ";"
  cells = split_cells(text)
  if (!columns) {
    columns = cells
    for (n = 1; n <= cells; n++) name_in[n] = cell[n] in number_of ? number_of[cell[n]] : 0
    return
  }
  if (cells > columns) return
  for (n = 1; n <= cells; n++) if (name_in[n]) note(name_in[n], cell[n] ~ /^tensor\(/ ? leading_number(cell[n]) : cell[n])
  end_row()
}

function split_cells(text,  parts, part, n, cells) {
  parts = split(text, part, "\"")
  text = ""
  for (n = 1; n <= parts; n++) {
    if (n % 2 == 0) gsub(separator, "\001", part[n])
    text = text part[n]
  }
  cells = split(text, cell, separator)
  for (n = 1; n <= cells; n++) {
    gsub(/^ +| +$/, "", cell[n])
    if (parts > 1) gsub(/\001/, separator, cell[n])
  }
  return cells
}

function note(name, word) {
  if ((word = plain_number(word)) != "") word_found[name, ++found[name]] = word
}

# One line of JSON may hold a list of objects, whose values then go with its steps in order.
function end_row(  metric, count, n, step) {
  for (metric = 1; metric <= metrics; metric++) {
    count = found[value_of[metric]]
    for (n = 1; (metric, n) in step_of && found[step_of[metric, n]] != count; n++) continue
    step = (metric, n) in step_of ? step_of[metric, n] : 0
    for (n = 1; n <= count; n++) {
      row[metric, ++rows[metric]] = word_found[value_of[metric], n] (step ? " " word_found[step, n] " " name_of[step] : "")
    }
  }
  split("", found)
}
