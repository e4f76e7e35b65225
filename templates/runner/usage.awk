# Takes one sample of what the runs use. The arguments are the folders of all processes. `sweep_sampled` has a word
# `RUN:LEADER:DEVICES` for each run, with DEVICES only if the run has them to itself. On stdin are the lines of
# nvidia-smi: `INDEX, UUID, USED, TOTAL` for each device, and `PID, USED` for each process.
#
# It prints `usage RUN KIB MIB MIB_OF_A_DEVICE` for each run, with `-` for what is not known.
BEGIN {
  runs = split(ENVIRON["sweep_sampled"], word, " ")
  for (n = 1; n <= runs; n++) {
    split(word[n], part, ":")
    run_led_by[part[2]] = part[1]
    devices_of[part[1]] = part[3]
  }
  for (n = 1; n < ARGC; n++) read_family(ARGV[n])
  ARGC = 1
  for (pid in parent_of) if ((run = run_of(pid)) != "") processes[run]++
  for (pid in parent_of) if ((run = run_of(pid)) != "") add_memory(run, "/proc/" pid)
  FS = ", *"
}

NF == 4 && $3 $4 ~ /^[0-9]+$/ {
  used_on[$1] = used_on[$2] = $3
  if (!device_size || $4 < device_size) device_size = $4
}

NF == 2 && $2 ~ /^[0-9]+$/ {
  if ((run = run_of($1)) == "") has_strangers = 1
  else gpu_memory[run] += $2
}

END {
  for (run in processes) {
    gpu = run in gpu_memory ? gpu_memory[run] : "-"
    # In a container, the ids are often those of the node, where one may match a process of ours by chance.
    if (ENVIRON["sweep_is_container"] && (has_strangers || gpu == "-")) gpu = used_on_all(devices_of[run])
    printf "usage %s %.0f %s %s\n", run, (together[run] > largest[run] ? together[run] : largest[run]), gpu, (device_size ? device_size : "-")
    fflush()
  }
}

function read_family(folder,  text, field) {
  if ((getline text < (folder "/stat")) > 0) {
    sub(/.*\) /, "", text)
    split(text, field, " ")
    parent_of[substr(folder, 7)] = field[2]
    group_of[substr(folder, 7)] = field[3]
  }
  close(folder "/stat")
}

# Launchers such as torchrun give their workers groups of their own, so the parents are asked too.
function run_of(pid,  hops) {
  for (; pid in parent_of && hops++ < 100; pid = parent_of[pid]) if (group_of[pid] in run_led_by) return run_led_by[group_of[pid]]
  return ""
}

# The kernel keeps the peak of each process. For their sum, pages that several share count once.
function add_memory(run, folder,  peak) {
  peak = kibibytes(folder "/status", "VmHWM:")
  if (!peak) peak = kibibytes(folder "/status", "VmRSS:")
  if (peak > largest[run]) largest[run] = peak
  if (processes[run] > 1) together[run] += kibibytes(folder "/smaps_rollup", "Pss:")
}

function kibibytes(path, label,  text, found) {
  while (!found && (getline text < path) > 0) if (index(text, label) == 1) found = substr(text, length(label) + 1) + 0
  close(path)
  return found
}

function used_on_all(devices,  count, device, n, sum) {
  count = split(devices, device, ",")
  for (n = 1; n <= count; n++) {
    if (!(device[n] in used_on)) return "-"
    sum += used_on[device[n]]
  }
  return count ? sum : "-"
}
