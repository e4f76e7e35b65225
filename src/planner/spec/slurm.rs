//! `[slurm]`.

use super::read::{At, Named, Reader, Setting, choice, expected, schema, section};
use super::scalars::{Seconds, Text, Whole, checked_text};
use crate::model::error::Diagnostic;
use crate::model::value::{Value, text};
use crate::planner::document::Node;

section! {
    /// What only the slurm target has.
    pub struct Slurm {
        /// A login node, as your `ssh` knows it. Default: this machine.
        host: Host,
        /// Where launches are kept, on a disk that the nodes share. Default: ~/.sweep.
        folder: Folder,
        /// One partition, or several with commas.
        partition: At<Line>,
        account: Line,
        qos: Line,
        /// The features that a node must have, such as "a100|h100".
        constraint: Line,
        /// A container's time limit, such as "12h" or "1-12:00:00". Default: the partition's.
        time: At<TimeLimit>,
        /// With `output`, how often a container that reaches its time limit is queued again. Default: 5.
        continuations: Whole<0, 1000>,
        /// Any other long options of sbatch, such as { exclusive = true, mail-type = "FAIL" }.
        options: Named<At<OptionValue>>,
        /// What runs `image`. Default: nothing, so runs use the node's own programs.
        container: At<ContainerRuntime>,
    }
}

choice! {
    pub enum ContainerRuntime {
        Apptainer = "apptainer",
        Pyxis = "pyxis",
    }
}

checked_text!(
    Host,
    "string",
    |text: &str| text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-@:".contains(c)),
    "a host",
    "write HOST or USER@HOST, and put ports, jumps and keys in ~/.ssh/config"
);

// sbatch expands `%` and `\` in a log's path, and commas and colons separate a container's mounts.
checked_text!(
    Folder,
    "string",
    |text: &str| (text.starts_with('/') || text.starts_with("~/"))
        && !text.contains(|c: char| c.is_control() || "%\\,:".contains(c)),
    "a folder that Slurm can keep launches in",
    "give a path from / or ~/, without any of % \\ , :"
);

checked_text!(
    Line,
    "string",
    |text: &str| !text.is_empty() && !text.contains(char::is_control),
    "one line of text",
    "write it as sbatch takes it, or leave the key out"
);

/// Slurm counts limits in whole minutes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeLimit {
    pub minutes: u32,
}

schema!(TimeLimit, { "type": ["string", "integer"] });

impl TimeLimit {
    /// Reads sbatch's forms: `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` and `D-H:M:S`.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |digits: &str| digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+')).map(u64::from);
        let (days, clock) = match text.split_once('-') {
            Some((days, clock)) => (Some(number(days)?), clock),
            None => (None, text),
        };
        let fields: Vec<u64> = clock.split(':').map(number).collect::<Option<_>>()?;
        let (hours, minutes, seconds) = match (days, &fields[..]) {
            (_, &[hours, minutes, seconds]) => (hours, minutes, seconds),
            (Some(_), &[hours, minutes]) => (hours, minutes, 0),
            (Some(_), &[hours]) => (hours, 0, 0),
            (None, &[minutes, seconds]) => (0, minutes, seconds),
            (None, &[minutes]) => (0, minutes, 0),
            _ => return None,
        };
        let minutes = (days.unwrap_or(0) * 24 + hours) * 60 + minutes + seconds.div_ceil(60);
        u32::try_from(minutes).ok().map(|minutes| Self { minutes })
    }

    pub fn seconds(self) -> u64 {
        u64::from(self.minutes) * 60
    }
}

impl std::fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (days, hours, minutes) = (self.minutes / 1440, self.minutes / 60 % 24, self.minutes % 60);
        if days > 0 {
            write!(f, "{days}-")?;
        }
        write!(f, "{hours:02}:{minutes:02}:00")
    }
}

impl Setting for TimeLimit {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let written = match node.scalar() {
            Some(Value::Int(minutes)) => minutes.to_string(),
            _ => Text::read(node, reader)?.0,
        };
        let spelled = || Seconds::parse(&written).filter(|_| written.ends_with(char::is_alphabetic));
        let limit = Self::parse(&written).or_else(|| Some(Self { minutes: spelled()?.0.div_ceil(60) }));
        limit.filter(|limit| (1..=3650 * 1440).contains(&limit.minutes)).ok_or_else(|| {
            Diagnostic::error("this is not a time limit")
                .at(&node.span)
                .hint("write \"12h\", or as for sbatch \"12:00:00\" or \"2-00:00:00\"; a bare number is minutes")
        })
    }
}

/// The value of one of sbatch's long options.
#[derive(Clone, Debug, PartialEq)]
pub enum OptionValue {
    /// `false`, which takes back what a weaker layer has set.
    Absent,
    /// `true`
    Flag,
    Text(String),
}

schema!(OptionValue, { "type": ["string", "number", "boolean"] });

/// The options that sweep sets itself, or that would hide its jobs from it, each with what to do instead.
const RESERVED: &[(&[&str], &str)] = &[
    (&["partition", "account", "qos", "constraint", "time"], "it has a key of its own in [slurm]"),
    (&["nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu"], "set `resources.nodes`; each node has one task"),
    (&["array"], "`max_parallel` limits how many containers run at once"),
    (
        &["job-name", "wrap", "hold", "wait", "parsable", "test-only", "quiet"],
        "sweep submits and finds its jobs itself",
    ),
    (&["output", "error", "input", "open-mode"], "the logs are in `slurm.folder`, and `sweep logs` shows them"),
    (&["chdir"], "set `code.workdir`, or use `cd` in `setup`"),
    (&["signal"], "runs get TERM, and `grace` says how long before the time limit"),
    (&["clusters", "uid", "gid"], "name that cluster's login node, or that user, in `slurm.host`"),
];

/// Without its value, sbatch would take the next option for that.
const WITH_VALUES: &str = "acctg-freq batch bb bbf begin cluster-constraint comment container core-spec cores-per-socket \
    cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution exclude export export-file extra \
    extra-node-info gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint \
    kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile \
    nodelist ntasks-per-core ntasks-per-socket power prefer priority profile reservation segment sockets-per-node switches \
    thread-spec threads-per-core time-min tmp tres-bind tres-per-task wait-all-nodes wckey";

pub fn check_option_name(name: &str) -> Result<(), Diagnostic> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_plain) {
        let error = Diagnostic::error(format!("`{name}` is not a long option of sbatch"));
        return Err(error.hint("write its name with dashes and without the leading ones, as in mail-type = \"FAIL\""));
    }
    // sbatch also takes the beginning of an option's name.
    let means = |reserved: &&str| reserved.starts_with(name);
    match RESERVED.iter().find(|(names, _)| names.iter().any(means)) {
        Some((_, remedy)) => Err(Diagnostic::error(format!("`{name}` cannot be set in `options`")).hint(*remedy)),
        None => Ok(()),
    }
}

impl Setting for OptionValue {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        match node.scalar() {
            Some(Value::Bool(true)) => Ok(Self::Flag),
            Some(Value::Bool(false)) => Ok(Self::Absent),
            Some(Value::Str(_)) => Ok(Self::Text(Line::read(node, reader)?.0)),
            Some(number @ (Value::Int(_) | Value::Float(_))) => Ok(Self::Text(text::plain(number))),
            _ => Err(expected("text, a number or a boolean", node).hint("`true` gives an option that has no value")),
        }
    }
}

impl Slurm {
    pub const USUAL_FOLDER: &str = "~/.sweep";

    pub fn folder(&self) -> &str {
        self.folder.as_ref().map_or(Self::USUAL_FOLDER, |folder| &folder.0)
    }

    /// Returns the options that are set, each with its value unless it is a flag.
    pub fn options(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.options.iter().flat_map(|options| &options.0).filter_map(|(name, value)| match &value.value {
            // Unlike sbatch, sweep asks for this unless it is told not to.
            OptionValue::Absent if name == "requeue" => Some(("no-requeue", None)),
            OptionValue::Absent => None,
            OptionValue::Flag => Some((name.as_str(), None)),
            OptionValue::Text(text) => Some((name.as_str(), Some(text.as_str()))),
        })
    }

    pub(super) fn mistakes(&self) -> impl Iterator<Item = Diagnostic> {
        let options = self.options.iter().flat_map(|options| &options.0);
        options.filter_map(|(name, value)| {
            if value.value == OptionValue::Flag && WITH_VALUES.split(' ').any(|known| known == name) {
                let error = Diagnostic::error(format!("`{name}` takes a value, and `true` gives it none"));
                return Some(error.at(&value.span).hint("write the value as sbatch takes it"));
            }
            Some(check_option_name(name).err()?.at(&value.key))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_mean_what_they_mean_to_sbatch() {
        let minutes = |text| TimeLimit::parse(text).map(|limit| limit.minutes);
        let forms = ["90", "90:01", "1:30:00", "2-12", "2-12:30", "1-00:00:00"];
        assert_eq!(forms.map(minutes), [90, 91, 90, 3600, 3630, 1440].map(Some));
        assert_eq!(["", "-5", "1:2:3:4", "UNLIMITED", "1-", "4000000000-0"].map(minutes), [None; 6]);
        assert_eq!([90, 3630].map(|minutes| TimeLimit { minutes }.to_string()), ["01:30:00", "2-12:30:00"]);
    }

    #[test]
    fn no_setting_can_become_an_option_or_undo_one_of_ours() {
        assert!(["-oProxyCommand=x", "a b", "a;b", ""].iter().all(|host| Host::new(host).is_err()));
        assert!(["login", "me@login.example.edu"].iter().all(|host| Host::new(host).is_ok()));
        assert!(
            ["job-name", "job", "out", "--mem", "mem=1", "mail_type"]
                .iter()
                .all(|name| check_option_name(name).is_err())
        );
        assert!(
            ["mem", "time-min", "gres", "exclusive", "nodelist"].iter().all(|name| check_option_name(name).is_ok())
        );
    }
}
