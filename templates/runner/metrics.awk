# A part of the filter: keeps the last, lowest and highest value of each of [metrics], for the records to carry.
#
# The plan calls `watch` for each metric, and defines `measure_patterns`.

# A line has to hold `word` to give the metric a value. One with a pattern, or from a file, has neither that nor a name.
function watch(field, name, word) {
  field_of[++metrics] = field
  metric_with[field] = metrics
  resume(metrics, field)
  if (name == "") return
  metric_of[++names] = metrics
  name_of[names] = name
  word_of[names] = word
}

function measure(text,  n) {
  for (n = 1; n <= names && !index(text, word_of[n]); n++) continue
  if (index(text, "\033")) text = uncoloured(text)
  if (n <= names) {
    depth = 0
    under = ""
    scan(text)
    for (n = 1; n <= names; n++) if (!is_named_strictly[metric_of[n]]) scan_loosely(text, metric_of[n], name_of[n])
  }
  measure_patterns(text)
}

# A run that resumes keeps the values of its earlier attempts, which are in the words of a record.
function resume(metric, field,  earlier, at, values, value, n) {
  earlier = " " ENVIRON["sweep_earlier_values"] " "
  if (!(at = index(earlier, " " field "="))) return
  earlier = substr(earlier, at + length(field) + 2)
  values = split(substr(earlier, 1, index(earlier, " ") - 1), value, ",")
  for (n = values; n >= 1; n--) keep(metric, value[n])
}

# Reads `loss 0.5`, `| loss | 0.5 |` and `loss=[0.5]`, which count only until a line has a strict form.
function scan_loosely(text, metric, name,  at, is_name, rest, word) {
  if (length(text) > 4096) return
  while (at = index(text, name)) {
    is_name = at == 1 || index(" \t,;|([>\202\203", substr(text, at - 1, 1))
    rest = text = substr(text, at + length(name))
    if (!is_name) continue
    if (sub(/^ *[=:] *\[/, "", rest)) word = leading_number("array([" rest)
    else if (sub(/^[ \t]*(\||\342\224\202|\342\224\203)[ \t]*/, "", rest) || sub(/^[ \t]+/, "", rest)) word = rest ~ /^[-+.0-9nNiI]/ ? leading_number(rest) : ""
    else continue
    if (rest !~ /^[0-9]+:[0-9]/ && keep(metric, word)) is_outdated[metric] = 1
  }
}

# Takes `FIELD VALUE STEP NAME_OF_THE_STEP` from a file, and returns whether it is a value.
function measure_from_file(text,  word) {
  split(text, word, " ")
  return word[1] in metric_with && keep(metric_with[word[1]], word[2])
}

# What the file says of a metric beats what the run printed. Its JSON may take several lines.
function measure_file(path,  text, n) {
  # A pipe in its place would never end.
  if (path == "" || system("test -f \"$sweep_metrics_file\"")) return
  for (n = 1; n <= metrics; n++) is_outdated[n] = 1
  depth = 0
  under = ""
  while ((getline text < path) > 0) scan(without_secrets(text))
}

function summary(  n, fields) {
  for (n = 1; n <= metrics; n++) {
    if (is_left_to_log[n]) continue
    fields = fields " " field_of[n] "=" last[n]
    if (lowest[n] != "" && (lowest[n] != last[n] || highest[n] != last[n])) fields = fields "," lowest[n] "," highest[n]
  }
  return fields
}

function uncoloured(text) {
  gsub(/\033(\[[^A-Za-z\033]*[A-Za-z]|\(B)?/, "", text)
  return text
}

function note(metric, word) {
  if (is_outdated[metric] && plain_number(word) != "") is_outdated[metric] = lowest[metric] = highest[metric] = ""
  if (keep(metric, word)) is_named_strictly[metric] = 1
}

# Takes `word` as the next value of a metric, and returns whether it is a number. Its text is kept, so that no digit changes.
function keep(metric, word,  value) {
  if (word !~ /^-?(0|[1-9][0-9]*)(\.[0-9]+)?$/ || length(word) > 24) {
    if ((word = plain_number(word)) == "") return 0
    if (word ~ /inf/) value = (word == "inf" ? 10 : -10) * 1e308
  }
  last[metric] = word
  if (word == "nan") return 1
  if (!value) value = word + 0
  if (lowest[metric] == "" || value < lowest_value[metric]) { lowest[metric] = word; lowest_value[metric] = value }
  if (highest[metric] == "" || value > highest_value[metric]) { highest[metric] = word; highest_value[metric] = value }
  return 1
}
