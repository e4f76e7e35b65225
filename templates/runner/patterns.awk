# A part of the filter: matches the patterns of [metrics]. The regular expressions of awk have no groups and prefer the
# longest match, so they would catch other numbers than the client does. This follows the steps that
# `src/targets/runner/pattern.rs` has compiled a pattern to, and goes back when one fails.
#
# Where it cannot be sure of the answer, it leaves the metric to the log.
BEGIN {
  for (n = 1; n < 256; n++) byte_value[sprintf("%c", n)] = n
}

# Adds the next step. Jumps count steps from the one that they are in.
function step(action, argument) {
  action_at[++steps] = action
  argument_at[steps] = argument
}

# Notes what each match catches. Every match holds `needed`, and starts with `opening`.
function search(metric, first_step, text, needed, opening,  start, end, caught) {
  if (is_left_to_log[metric] || needed != "" && !index(text, needed)) return
  is_unsure = length(text) > 65536
  split("", tried)
  for (start = 1; start <= length(text) && !is_unsure; start = end > start ? end : start + character_size) {
    if (opening != "") {
      if (!(end = index(substr(text, start), opening))) break
      start += end - 1
    }
    if (end = match_at(text, start, first_step)) {
      caught = first_group(text)
      sub(/^[ \t\f\v]+/, "", caught)
      sub(/[.,;%]*[ \t\f\v]*$/, "", caught)
      note(metric, caught)
      split("", tried)
    }
    character_at(text, start)
  }
  is_left_to_log[metric] = is_unsure
}

# With alternatives, the group that took part need not be the first.
function first_group(text,  edge, first) {
  for (edge in edge_at) if (edge_at[edge] && (!first || edge + 0 < first)) first = edge + 0
  return first ? substr(text, edge_at[first], edge_at[first + 1] - edge_at[first]) : ""
}

# Returns where the match ends, or 0. The stack holds the other ways to go on, and the edges of groups to put back.
function match_at(text, at, current,  action, argument, height, goes_on) {
  split("", edge_at)
  while ((action = action_at[current]) != "done") {
    argument = argument_at[current]
    goes_on = 1
    if (action == "text") {
      goes_on = substr(text, at, length(argument)) == argument
      at += length(argument)
    } else if (action == "class") {
      goes_on = is_in_class(current, character_at(text, at))
      at += character_size
    } else if (action == "jump") {
      current += argument - 1
    } else if (action == "edge") {
      stacked_step[++height] = -argument
      stacked_at[height] = edge_at[argument]
      edge_at[argument] = at
    } else if (action == "stay_or_jump" || action == "jump_or_stay") {
      # What has failed once fails again. Without this, some patterns would take exponential time.
      if (goes_on = !tried[current, at]++) {
        stacked_step[++height] = current + (action == "stay_or_jump" ? argument : 1)
        stacked_at[height] = at
        if (action == "jump_or_stay") current += argument - 1
      }
    } else if (action == "start" || action == "end") {
      goes_on = at == (action == "start" ? 1 : length(text) + 1)
    } else {
      goes_on = (is_in_class(current, character_before(text, at)) != is_in_class(current, character_at(text, at))) == (action == "boundary")
    }
    current++
    if (goes_on) continue
    for (; height && stacked_step[height] < 0; height--) edge_at[-stacked_step[height]] = stacked_at[height]
    if (!height) return 0
    current = stacked_step[height]
    at = stacked_at[height--]
  }
  return at
}

# A class is a list of first and last code points. After a `?` it tells only of Latin letters and of symbols.
function is_in_class(current, code,  bounds, bound, n) {
  if (code < 0) return 0
  if (code >= 592 && (code < 8192 || code >= 11264) && argument_at[current] ~ /[?]/) is_unsure = 1
  if (!((current, code) in answers)) {
    bounds = split(argument_at[current], bound, " ")
    for (n = 1; n < bounds && bound[n + 1] + 0 < code; n += 2) continue
    answers[current, code] = n < bounds && bound[n] + 0 <= code
  }
  return answers[current, code]
}

# Returns the code point, or -1 past the end, and sets `character_size`.
function character_at(text, at,  code, n, byte) {
  character_size = 1
  if (at > length(text)) return -1
  code = byte_value[substr(text, at, 1)]
  if (code < 128) return code
  if (code < 194 || code > 244) is_unsure = 1
  character_size = code < 224 ? 2 : code < 240 ? 3 : 4
  code %= character_size == 2 ? 32 : character_size == 3 ? 16 : 8
  for (n = 1; n < character_size; n++) {
    byte = byte_value[substr(text, at + n, 1)]
    if (byte < 128 || byte > 191) is_unsure = 1
    code = code * 64 + byte % 64
  }
  return code
}

function character_before(text, at) {
  for (at--; at > 1 && int(byte_value[substr(text, at, 1)] / 64) == 2; at--) continue
  return at ? character_at(text, at) : -1
}
