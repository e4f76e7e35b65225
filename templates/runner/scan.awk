# Finds the values that a line gives to names, and hands each to `note`. `src/analysis/results/line.rs` reads a line in the
# same way, and one table of cases holds both to that.
#
# For each of the `names`, `name_of` has the name, `word_of` its last part, and `metric_of` what `note` is told.

# Each piece starts with a value and ends with a name.
function scan(text,  has_braces, pieces, at, key, n) {
  has_braces = index(text, "{") || index(text, "}")
  pieces = split(has_braces ? without_stray_braces(text) : text, piece, /[=:]/)
  for (at = 1; at <= pieces; at++) {
    for (n = 1; n <= names; n++) {
      if (index(key, word_of[n]) && ends_with_name(key, name_of[n])) note(metric_of[n], leading_number(piece[at], piece[at + 1]))
    }
    if (has_braces) follow_braces(key, piece[at])
    key = piece[at]
  }
}

# A brace in a string, as in a sample of generated code, opens or closes no table.
function without_stray_braces(text,  parts, part, n, is_in_string, done, recent) {
  if (split(text, part, "{") == split(text, part, "}")) return text
  parts = split(text, part, "\"")
  for (n = 1; n <= parts; n++) {
    is_escaped = match(part[n], /\\+$/) && RLENGTH % 2
    if (is_in_string) gsub(/[{}]/, "", part[n])
    if (!is_escaped) is_in_string = !is_in_string
    recent = recent part[n] (n < parts ? "\"" : "")
    # Adding each part to the whole would copy a long line once for each of its quotes.
    if (n % 1000 == 0) { done = done recent; recent = "" }
  }
  return done recent
}

function ends_with_name(key, name,  quote, start) {
  if (under != "") {
    if (index(name, under) != 1 || name == under) return 0
    name = substr(name, length(under) + 1)
  }
  sub(/[ \t\f\v\r]+$/, "", key)
  start = length(key) - length(name)
  if (start >= 0 && substr(key, start + 1) == name) return !start || index(" \t\f\v\r,;|()[]{}>\"\047", substr(key, start, 1))
  quote = substr(key, length(key))
  return start >= 2 && (quote == "\"" || quote == "\047") && substr(key, start - 1) == quote name quote
}

# Keeps in `under` the keys of the tables that are open, as in `val.`.
function follow_braces(key, text,  name, braces, n) {
  if (text !~ /[{}]/) return
  sub(/[ \t\f\v\r]+$/, "", key)
  if (text ~ /^[ \t\f\v\r]*[{]/ && match(key, /["\047][^"\047]*["\047]$/)) name = substr(key, RSTART + 1, RLENGTH - 2) "."
  gsub(/[^{}]+/, "", text)
  braces = length(text)
  for (n = 1; n <= braces; n++) {
    if (substr(text, n, 1) == "}") {
      under = depth ? outer[depth--] : ""
      continue
    }
    outer[++depth] = under
    # A table in a list has no name, and gets one that no metric has.
    under = under (name != "" || depth == 1 ? name : "=")
    name = ""
  }
}

# Returns the word that `text` starts with, unless it runs on into something else, as in `45/50`, `12:30` or `1,234`.
function leading_number(text, following,  is_listed, word, rest) {
  if (text !~ /^[-0-9]/) {
    sub(/^[ \t\f\v\r]+/, "", text)
    if (sub(/^(tensor|tf\.Tensor|[Aa]rray|np\.(float(16|32|64)|int(32|64)))\(/, "", text)) is_listed = sub(/^\[/, "", text)
    else sub(/^["\047]/, "", text)
  }
  if (!match(text, /^[-+._0-9A-Za-z]+/) || RLENGTH > 400) return ""
  word = substr(text, 1, RLENGTH)
  rest = substr(text, RLENGTH + 1, 2)
  if (rest == "" ? following ~ /^[0-9]/ : rest ~ /^\/[0-9]/ || rest ~ /^,[0-9]/ && word !~ /[^-+0-9]/) return ""
  # A progress bar whose label ends in a name.
  if (substr(text, length(word) + 1, 4) ~ /^%(\|| \342\224)/) return ""
  if (is_listed && rest !~ /^]/ || word ~ /[eE][-+]*[0-9][0-9][0-9][0-9][0-9]/) return ""
  sub(/\.+$/, "", word)
  return word
}

# Returns the number in at most 24 characters that every awk reads alike, or nothing if it is none.
function plain_number(word,  sign, value) {
  sign = word ~ /^-/ ? "-" : ""
  sub(/^[-+]/, "", word)
  word = tolower(word)
  if (word == "nan") return word
  if (word == "inf" || word == "infinity") return sign "inf"
  if (word !~ /^([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?$/) return ""
  # Busybox would read a zero in front as octal.
  sub(/^0+/, "", word)
  if (word !~ /^[1-9]/) word = "0" word
  value = word + 0
  # The awk of macOS reads a number that is too large as zero.
  if (!value && word ~ /^[0-9.]*[1-9]/ && word ~ /^[1-9]|e/ && word !~ /e-/) return sign "inf"
  if (value > 1e308 && value == value / 2) return sign "inf"
  return sign (length(word) < 24 ? word : sprintf("%.17g", value))
}
