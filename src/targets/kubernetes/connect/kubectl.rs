//! Runs the user's own kubectl in the background, and never for longer than this process lives.

use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};

use itertools::Itertools;
use regex::Regex;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

/// Waits for its input to close, which happens however this process ends. It then ends kubectl, which may be beneath
/// a wrapper script, and removes the socket. What else is beneath kubectl, such as a login's browser, is left alone.
/// A slim Linux has no `pgrep`, and macOS has no /proc.
const WATCHDOG: &str = r#"
children() {
    pgrep -P "$1" -f -- --context= || for file in $(grep -l "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status); do
        id=${file#/proc/}
        ! grep -q -e --context= "${file%/*}/cmdline" || echo "${id%/*}"
    done
}
end() { for child in $(children "$1"); do end "$child"; done; kill "$1"; }
read -r _
end "$1"
[ -z "$2" ] || { rm -f "$2"; rmdir "${2%/*}"; }"#;

/// How an entry starts in the log of a Go program: kubectl, or a plugin.
static LOG_ENTRY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:[IWEF]\d{4}|\d{4}/\d\d/\d\d) \d\d:\d\d:\d\d").expect("it is valid"));
/// An entry that is kubectl's own, known by the source file or the words that follow its time.
static OWN_ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let files = r"(?:proxy_server|upgradeaware|cert_rotation|memcache|portforward|websocket|v[2-5])\.go:\d+\]";
    let words = r#"\S+\] "?(?:refreshing credentials|Unable to cancel request)"#;
    let proxy = "http: (?:proxy|Accept) error|httputil: |suppressing panic";
    Regex::new(&format!(r"^\S+ \S+ +(?:\d+ (?:{files}|{words})|{proxy})")).expect("it is valid")
});
/// What kubectl may quote: a login in a URL, or all that a plugin printed, or a header.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)(//)[^/\s]*@|(decoding stdout|invalid header field value|is missing in ').*").expect("it is valid")
});

/// Returns the files that kubectl reads, whether or not they exist.
pub fn kubeconfigs() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    }
}

pub fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_fifo())
}

/// A kubeconfig that is a pipe, as in `KUBECONFIG=<(…)`, has nothing left for kubectl once it has been read here.
pub fn can_read_kubeconfigs() -> bool {
    !kubeconfigs().iter().any(|path| is_pipe(path))
}

/// Returns kubectl, set to read those kubeconfigs even if it is a wrapper that has one of its own.
pub fn command() -> Command {
    let words = std::env::var("SWEEP_KUBECTL").ok().and_then(|line| shlex::split(&line)).unwrap_or_default();
    let mut command = Command::new(words.first().map_or("kubectl", String::as_str));
    command.args(words.iter().skip(1)).env("KUBECONFIG", std::env::join_paths(kubeconfigs()).unwrap_or_default());
    command
}

pub fn for_context(name: &str) -> Command {
    let mut command = command();
    command.arg(format!("--context={name}"));
    command
}

/// Returns the start of what kubectl said, without anything that may be a secret.
pub fn quote(said: &str) -> String {
    let said = SECRET.replace_all(said, "$1$2").replace("decoding stdout", "the plugin printed no ExecCredential");
    said.trim().lines().take(2).collect::<Vec<_>>().join(" ").trim_start_matches("error: ").trim().to_owned()
}

/// Returns `text` without the entries of kubectl's own log. One may have several lines, and lasts until the next.
fn without_own_log(text: &str) -> String {
    let starts = [0].into_iter().chain(LOG_ENTRY.find_iter(text).map(|entry| entry.start())).chain([text.len()]);
    starts.tuple_windows().map(|(start, end)| &text[start..end]).filter(|part| !OWN_ENTRY.is_match(part)).collect()
}

/// Dropping it ends kubectl.
pub struct Background {
    // The watchdog is told first. Until the child is dropped, no other process can get its id.
    _watchdog: Child,
    child: Mutex<Child>,
    pub input: Option<ChildStdin>,
    pub output: Option<ChildStdout>,
    errors: Option<ChildStderr>,
}

impl Background {
    /// `socket` is removed afterwards, with its folder.
    pub fn start(command: Command, input: Stdio, socket: Option<&Path>) -> io::Result<Self> {
        let mut command = tokio::process::Command::from(command);
        let mut child = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "sweep"]).arg(child.id().map(|id| id.to_string()).unwrap_or_default());
        watchdog.args(socket).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = tokio::process::Command::from(watchdog).spawn().inspect_err(|_| _ = child.start_kill())?;
        let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok(Self { _watchdog: watchdog, child: Mutex::new(child), input, output, errors })
    }

    /// Returns `None` while it runs, and then whether it has succeeded.
    pub fn outcome(&self) -> Option<bool> {
        let status = self.child.lock().ok()?.try_wait();
        status.map_or(Some(false), |status| status.map(|status| status.success()))
    }

    /// Returns why it has ended.
    pub async fn last_words(&mut self) -> String {
        let mut said = String::new();
        if let Some(mut errors) = self.errors.take() {
            _ = errors.read_to_string(&mut said).await;
        }
        quote(&said.lines().filter(|line| !OWN_ENTRY.is_match(line)).collect::<Vec<_>>().join("\n"))
    }

    /// From now on a plugin's prompts and links reach the user. kubectl's own log does not: it only repeats what the
    /// replies say, and may quote a token.
    pub fn show_prompts(&mut self) {
        let Some(mut errors) = self.errors.take() else { return };
        tokio::spawn(async move {
            // A prompt need not end its line, and an entry may have several. Each is written at once, though.
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = errors.read(&mut chunk).await {
                let prompt = without_own_log(&String::from_utf8_lossy(&chunk[..length]));
                _ = io::stderr().write_all(SECRET.replace_all(&prompt, "$1$2").as_bytes());
            }
        });
    }
}
