# Finds the new values in CSV, JSON and JSON-lines files, for `files.sh`. The plan calls `want` for each metric.
#
# A file is read whole each time, since some programs write it anew. Its values are new from where the last call ended,
# if the value there is still the same, and otherwise they all are. What it knows goes to stderr, a line for each file
# and metric: `known METRIC SIZE COUNT LAST PATH HAS_GIVEN SIZE_BEFORE_THE_RUN`, with tabs between.

# `steps` are the names that its step may have, the finest first, with newlines between. `needs_all` is whether more than
# its last value counts.
function want(field, name, path_pattern, steps, needs_all,  count, step, under, n) {
  field_of[++metrics] = field
  pattern_of[metrics] = path_pattern
  needs_all_of[metrics] = needs_all
  value_of[metrics] = watch_name(name)
  count = split(steps, step, "\n")
  # A step beside a nested value comes before one at the top.
  under = name
  sub(/[^.]*$/, "", under)
  for (n = 1; n <= count; n++) {
    step_of[metrics, n] = watch_name(under step[n])
    step_of[metrics, count + n] = watch_name(step[n])
  }
}

function watch_name(name) {
  if (!(name in number_of)) name_of[number_of[name] = ++names] = name
  return number_of[name]
}

/^known\t/ {
  split($0, cell, "\t")
  known[cell[2], cell[6]] = $0
}
/^folder / { folder = substr($0, 8) "/"; folders++ }
/^\// { is_newer[$0] = 1 }
/^ *[0-9]+ \// {
  path = substr($0, index($0, "/"))
  if (!(path in size_of)) is_outside[paths[++files] = path] = folders > 1
  size_of[path] = $1
  for (n = 1; n <= metrics; n++) if (substr(path, length(folder) + 1) ~ pattern_of[n]) is_wanted[n, path] = 1
}
/^mode / { mode = $2 }

END {
  sort_paths()
  for (file = 1; file <= files; file++) look_at(paths[file])
  for (n = 1; n <= metrics && mode == "succeeded"; n++) {
    if (givers[n]) continue
    if (example[n] == "") example[n] = folders > 1 ? "there is none" : "the folder of the run has none, and its working folder is shared"
    print "sweep: `" name_of[value_of[n]] "` is in no file that its `from` matches; " example[n]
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

function look_at(path,  metric, was, is_read, first, has_given, size_before, n) {
  for (metric = 1; metric <= metrics; metric++) {
    if (!((metric, path) in is_wanted)) continue
    split((metric, path) in known ? known[metric, path] : "", was, "\t")
    # A small file is often written anew with the same size.
    if (was[3] == size_of[path] && was[3] > 65536 && mode == "during") continue
    if (!is_read++) read_file(path)
    example[metric] = path " has" names_seen
    if (!rows[metric]) continue
    first = was[4] && was[4] <= rows[metric] && row[metric, was[4]] == was[5] ? was[4] + 1 : 1
    size_before = mode == "before" ? size_of[path] : was[8]
    # The run has written just what was there before it.
    if (!was[7] && size_before == size_of[path] && path in is_newer) first = 1
    has_given = was[7] || mode != "before" && first <= rows[metric]
    if (has_given) look_for_trouble(metric, path, was[7] ? 1 : first)
    for (n = first; n <= rows[metric] && mode != "before"; n++) order("value " field_of[metric] " " row[metric, n])
    known[metric, path] = "known\t" metric "\t" size_of[path] "\t" rows[metric] "\t" row[metric, rows[metric]] "\t" path "\t" has_given "\t" size_before
  }
}

# `first` is the first row that is taken for this attempt, if that is decided just now.
function look_for_trouble(metric, path, first,  before, after, is_resumed) {
  if (is_outside[path]) order("outside")
  # A step that starts anew shows that the rows were appended. Otherwise the run may have written the earlier ones again.
  split(row[metric, first - 1], before, " ")
  split(row[metric, first], after, " ")
  is_resumed = ENVIRON["sweep_keeps"] && !is_outside[path]
  if (first > 1 && needs_all_of[metric] && !is_resumed && (after[2] == "" || after[2] + 0 > before[2] + 0)) {
    doubt(metric, "may lack the first rows of " path ", which were there before the run")
  }
  if (mode == "during") return
  if (givers[metric]++ == 1) doubt(metric, "is in several files, such as " path "; narrow its `from`")
  if (has_misfit[value_of[metric]] || has_misfit[0]) doubt(metric, "has rows in " path " that cannot be read")
  if (needs_all_of[metric] && is_json && rows[metric] == 1) doubt(metric, "has one value in " path ", which may have replaced others")
}

function doubt(metric, why) {
  print "sweep: `" name_of[value_of[metric]] "` " why
  order("doubt")
}

function order(text) {
  printf "%s", "\037" ENVIRON["sweep_marker"] text "\n"
  fflush()
}

function read_file(path,  text, offset, lines) {
  split("", rows)
  split("", found)
  split("", has_misfit)
  split("", is_seen)
  columns = depth = 0
  unclosed = names_seen = ""
  while ((getline text < path) > 0) {
    offset += length(text) + 1
    if (offset == length(text) + 1) sub(/^\357\273\277/, "", text)
    sub(/\r$/, "", text)
    if (!lines && text ~ /^[ \t]*(#|\/\/|$)/) continue
    if (!lines++) is_json = text ~ /^[ \t]*[[{]/
    if (is_json) read_json(text)
    # A row without its newline may be half written, unless the run has succeeded.
    else if (offset <= size_of[path] || mode == "succeeded") read_csv(text)
  }
  close(path)
}

# An object counts once it is closed. Its keys are named with dots, whatever lists lie between.
function read_json(text,  parts, part, n) {
  if (text ~ /^[{]/) {
    split("", found)
    depth = 0
  }
  gsub(/\\\//, "/", text)
  gsub(/\\./, "", text)
  parts = split(text, part, "\"")
  for (n = 1; n <= parts; n++) {
    if (n % 2) read_between_strings(part[n])
    else if (part[n + 1] ~ /^[ \t]*:/) key_at[depth] = part[n]
    else if (length(part[n]) < 40) take_json(part[n])
  }
}

function read_between_strings(text,  tokens, token, n) {
  gsub(/[][{}]/, ",&,", text)
  tokens = split(text, token, /[ \t,:]+/)
  for (n = 1; n <= tokens; n++) {
    if (token[n] == "{" || token[n] == "[") {
      under_at[depth + 1] = depth ? under_at[depth] (key_at[depth] == "" ? "" : key_at[depth] ".") : ""
      key_at[++depth] = ""
      notes_before[depth] = notes
    } else if (token[n] == "}" || token[n] == "]") {
      # An object in a list is a row of its own.
      if (--depth <= 0 || token[n] == "}" && key_at[depth] == "" && notes > notes_before[depth + 1]) end_row()
    } else if (token[n] != "") {
      take_json(token[n])
    }
  }
}

function take_json(word,  name) {
  if (depth <= 0 || plain_number(word) == "") return
  name = under_at[depth] key_at[depth]
  sub(/[.]$/, "", name)
  see(name)
  if (name in number_of) note(number_of[name], word)
}

function see(name) {
  if (length(names_seen) < 400 && !is_seen[name]++) names_seen = names_seen " `" name "`"
}

function read_csv(text,  quotes, cells, n) {
  text = unclosed text
  quotes = text
  unclosed = gsub(/"/, "", quotes) % 2 ? text " " : ""
  if (unclosed != "") return
  if (!columns) separator = index(text, "\t") ? "\t" : index(text, ",") || !index(text, ";") ? "," : ";"
  cells = split_cells(text)
  # A program that appends may write its header again, with other columns.
  for (n = 1; n <= cells && !(cell[n] in number_of); n++) continue
  if (!columns || n <= cells) {
    columns = cells
    for (n = 1; n <= cells; n++) name_in[n] = cell[n] in number_of ? number_of[cell[n]] : 0
    for (n = 1; n <= cells; n++) see(cell[n])
    return
  }
  while (cells > columns && cell[cells] == "") cells--
  if (cells > columns) return has_misfit[0] = 1
  for (n = 1; n <= cells; n++) {
    if (!name_in[n] || cell[n] == "" || tolower(cell[n]) ~ /^(-|n\/?a|none|null)$/) continue
    if (separator == ";" && cell[n] ~ /^-?[0-9]+,[0-9]+$/) sub(/,/, ".", cell[n])
    if (!note(name_in[n], cell[n] ~ /^tensor\(/ ? leading_number(cell[n]) : cell[n])) has_misfit[name_in[n]] = 1
  }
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
  if ((word = plain_number(word)) == "") return 0
  word_found[name, ++found[name]] = word
  return ++notes
}

# A key of JSON may hold a list of values, which then go with a list of steps in order.
function end_row(  metric, count, n, step) {
  for (metric = 1; metric <= metrics; metric++) {
    count = found[value_of[metric]]
    for (n = 1; (metric, n) in step_of && found[step_of[metric, n]] != count; n++) continue
    step = (metric, n) in step_of ? step_of[metric, n] : 0
    for (n = 1; n <= count; n++) {
      row[metric, ++rows[metric]] = word_found[value_of[metric], n] (step ? " " word_found[step, n] " " short_name(name_of[step]) : "")
    }
  }
  split("", found)
}

function short_name(name) {
  sub(/.*[.]/, "", name)
  return name
}
