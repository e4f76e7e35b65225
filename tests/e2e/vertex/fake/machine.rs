//! Takes a job through its states, and really runs its command: as a process of this machine, in place of a container.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Order, Shared, now};

const TICK: Duration = Duration::from_millis(20);
/// How long a container that was started again lives, while its job is being shut down.
const SHUTTING_DOWN: Duration = Duration::from_secs(2);

/// As the documents say of variables: `$(NAME)` is expanded if it is known, and `$$` is a `$`.
fn expand(text: &str, variables: &HashMap<String, String>) -> String {
    let replace = |found: &regex::Captures<'_>| match found.get(1) {
        Some(name) => variables.get(name.as_str()).cloned().unwrap_or_else(|| found[0].to_owned()),
        None => "$".to_owned(),
    };
    regex::Regex::new(r"\$\$|\$\(([^)]*)\)").unwrap().replace_all(text, replace).into_owned()
}

pub struct Machine<'a> {
    pub shared: &'a Shared,
    pub id: &'a str,
}

impl Machine<'_> {
    fn set(&self, changes: Value) {
        let mut state = self.shared.lock();
        let job = &mut state.job(self.id).resource;
        changes.as_object().unwrap().iter().for_each(|(key, value)| job[key] = value.clone());
    }

    fn order(&self) -> Option<Order> {
        self.shared.lock().job(self.id).order
    }

    pub fn work(&self) {
        while self.shared.lock().holds_jobs && self.order().is_none() {
            std::thread::sleep(TICK);
        }
        let mut code = None;
        while code.is_none() && !matches!(self.order(), Some(Order::Cancel | Order::Vanish)) {
            self.set(json!({ "state": "JOB_STATE_RUNNING", "startTime": now() }));
            let disk = tempfile::tempdir_in(self.shared.folder.path()).unwrap();
            let first = self.run_container(disk.path(), None);
            let order =
                self.shared.lock().job(self.id).order.take_if(|order| matches!(order, Order::Preempt | Order::Kill));
            if order == Some(Order::Preempt) || self.order().is_some() {
                continue;
            }
            if [6, 11, 134, 139].contains(&first) {
                self.shared.lock().violations.push(format!("the exit code {first} has the whole job retried"));
            }
            if first != 0 {
                self.run_container(disk.path(), Some(Instant::now() + SHUTTING_DOWN));
            }
            code = Some((first, order));
        }
        let link = "To find out more about why your job exited please check the logs: https://console.example/";
        let (state, error) = match code {
            None => ("CANCELLED", json!({ "code": 1, "message": "CANCELED" })),
            Some((0, _)) => ("SUCCEEDED", json!({})),
            Some((_, Some(Order::Kill))) => {
                ("FAILED", json!({ "code": 3, "message": format!("Replicas low on memory: workerpool0. {link}") }))
            }
            Some((code, _)) => {
                let message = format!("The replica workerpool0-0 exited with a non-zero status of {code}. {link}");
                ("FAILED", json!({ "code": 3, "message": message }))
            }
        };
        self.set(json!({ "state": format!("JOB_STATE_{state}"), "endTime": now(), "error": error }));
    }

    fn command(&self, disk: &Path) -> Command {
        let mut state = self.shared.lock();
        let spec = state.job(self.id).resource["jobSpec"]["workerPoolSpecs"][0]["containerSpec"].clone();
        let mut variables = HashMap::from([
            ("PATH".to_owned(), std::env::var("PATH").unwrap()),
            ("CLOUD_ML_JOB_ID".to_owned(), self.id.to_owned()),
            ("FAKE_DISK".to_owned(), disk.display().to_string()),
        ]);
        for variable in spec["env"].as_array().into_iter().flatten() {
            let value = expand(variable["value"].as_str().unwrap(), &variables);
            variables.insert(variable["name"].as_str().unwrap().to_owned(), value);
        }
        // A container's own files go when it is started again. Its shared memory stays, unless a test says otherwise.
        let (files, memory) =
            (disk.join("files"), disk.join(if state.keeps_shared_memory { "memory" } else { "files" }));
        _ = fs::remove_dir_all(&files);
        [&files, &memory].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let entrypoint = spec.get("command").cloned().unwrap_or_else(|| json!(state.entrypoint));
        let mut words =
            [&entrypoint, &spec["args"]].into_iter().flat_map(|words| words.as_array().unwrap()).map(|word| {
                let word = word.as_str().unwrap();
                let word = if state.expands_arguments { expand(word, &variables) } else { word.to_owned() };
                word.replace("/tmp/sweep-job", &format!("{}/sweep-job", files.display()))
                    .replace("/dev/shm/", &format!("{}/", memory.display()))
                    .replace("/gcs/", &format!("{}/gcs/", self.shared.folder.path().display()))
            });
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().envs(&variables).stdin(Stdio::null());
        command.current_dir(state.workdir.as_ref().filter(|folder| folder.exists()).unwrap_or(&files));
        state.job(self.id).starts += 1;
        command
    }

    fn run_container(&self, disk: &Path, deadline: Option<Instant>) -> i32 {
        let (output, input) = std::io::pipe().unwrap();
        let mut child = self.command(disk).stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for line in BufReader::new(output).split(b'\n') {
                    self.shared.lock().log(self.id, &String::from_utf8_lossy(&line.unwrap()));
                }
            });
            let mut was_told = false;
            let status = loop {
                if let Some(status) = child.try_wait().unwrap() {
                    break status;
                }
                let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
                match self.order() {
                    order if is_late || matches!(order, Some(Order::Kill | Order::Vanish)) => _ = child.kill(),
                    Some(_) if !std::mem::replace(&mut was_told, true) => {
                        _ = kill_process(Pid::from_child(&child), Signal::TERM)
                    }
                    _ => {}
                }
                std::thread::sleep(TICK);
            };
            while kill_descendants(disk) {}
            status.code().unwrap_or(137)
        })
    }
}

/// A container's processes end with its first. They are those that have inherited the name of its disk.
fn kill_descendants(disk: &Path) -> bool {
    let mark = format!("FAKE_DISK={}", disk.display());
    let own = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let variables = fs::read(entry.path().join("environ")).ok()?;
        variables.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes()).then_some(pid)
    });
    own.filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() > 0
}
