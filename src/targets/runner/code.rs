//! The runner's part for `[code]`.

use itertools::Itertools;

use super::options::RunnerOptions;
use super::part::RunnerPart;
use super::shell::call;
use crate::model::run::Fetch;
use crate::model::value::url::Url;
use crate::planner::plan::Batch;
use crate::planner::spec::Code;

macro_rules! functions {
    ($($file:literal),*) => { concat!($(include_str!(concat!("../../../templates/runner/", $file))),*) };
}

pub(super) fn part(batch: &Batch, options: &RunnerOptions<'_>) -> Option<RunnerPart> {
    let (header, code) = (&batch.header, &batch.plan.spec.code);
    let workdir = code.workdir.as_ref().map(|workdir| workdir.as_str());
    // An archive has no empty folders.
    let make_workdir = workdir.map(|workdir| call("mkdir -p --", &[workdir]));
    let (functions, steps) = match (&header.origin.fetch, &header.snapshot) {
        (Some(Fetch::Git { url, folder }), _) => {
            let commit = header.git.as_ref().map_or("", |git| &git.commit);
            let settings = git_settings(url, code);
            let settings = settings.iter().flat_map(|setting| ["-c", setting]);
            let checkout = call("sweep_checkout", &[url.as_str(), commit].into_iter().chain(settings).collect_vec());
            (
                functions!("code.sh", "git.sh"),
                [Some(checkout), (!folder.is_empty()).then(|| call("sweep_enter", &[folder]))],
            )
        }
        (Some(Fetch::Cache { sha256, urls, .. }), _) => {
            let words = [sha256].into_iter().chain(urls).map(String::as_str).collect_vec();
            (functions!("code.sh", "cache.sh"), [Some(call("sweep_fetch", &words)), make_workdir])
        }
        (None, Some(sha256)) => {
            let archive = format!("{}/code.tar.gz", options.input);
            (functions!("code.sh"), [Some(call("sweep_unpack", &[sha256, &archive])), make_workdir])
        }
        (None, None) => (functions!("code.sh"), [None, None]),
    };
    let is_fetched = steps[0].is_some();
    let enter = workdir.filter(|_| is_fetched || !options.is_container).map(|workdir| call("sweep_enter", &[workdir]));
    let prepare = steps.into_iter().flatten().chain(enter).join("; ");
    let in_run_dir = code
        .workdir_in_run_dir
        .as_ref()
        .map(|folder| call("sweep_add_hook attempt", &[&call("sweep_enter_run_folder", &[folder])]));
    let check = (!batch.live_code.is_empty()).then(|| "sweep_add_hook attempt sweep_check_code".to_owned());
    let at_once = check.into_iter().chain(in_run_dir).join("\n");
    (!prepare.is_empty() || !at_once.is_empty()).then_some(RunnerPart { functions, at_once, prepare })
}

/// Returns the part that makes a run's own copy of the code, and the one that keeps what the run has created there.
pub(super) fn private_part(batch: &Batch) -> Option<[RunnerPart; 2]> {
    let hook = |name: &str, command: &str| RunnerPart {
        at_once: format!("sweep_add_hook {name} {command}"),
        ..RunnerPart::default()
    };
    let before = RunnerPart {
        functions: functions!("private.sh"),
        prepare: "sweep_note_code".to_owned(),
        ..hook("attempt", "sweep_copy_code")
    };
    batch.plan.has_private_code(&batch.header).then(|| [before, hook("exited", "sweep_keep_created_files")])
}

/// Returns git settings by which submodules on the repository's own host are fetched the same way as the repository. No
/// other host is offered the credential.
fn git_settings(url: &str, code: &Code) -> Vec<String> {
    let Some(url) = Url::parse(url).filter(Url::is_http) else { return Vec::new() };
    let (origin, host) = (url.origin(), url.host_name());
    let over_http = [format!("git@{host}:"), format!("ssh://git@{host}/")];
    let mut settings = over_http.map(|ssh| format!("url.{origin}/.insteadOf={ssh}")).to_vec();
    if let Some(name) = code.credential.as_deref() {
        // The helper is a shell that reads the variable, so the value is in no process's arguments and in no file.
        let helper = format!(
            "!f() {{ v=${name}; case $v in '' | *:*) ;; *) v=x-access-token:$v ;; esac; \
             [ \"$1\" != get ] || [ -z \"$v\" ] || printf 'username=%s\\npassword=%s\\n' \"${{v%%:*}}\" \"${{v#*:}}\"; }}; f"
        );
        settings.extend(["credential.helper=".to_owned(), format!("credential.{origin}.helper={helper}")]);
    }
    settings
}
