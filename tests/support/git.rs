//! Git in a sandbox, and git's own HTTP server on loopback.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine;
use tiny_http::{Header, Request, Response};

use super::Sandbox;
use super::http::{Server, header};

impl Sandbox {
    /// Runs shell lines in the project, as someone who can commit, and gives what they print.
    #[track_caller]
    pub fn shell(&self, lines: &str) -> String {
        let settings = "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always";
        self.write("../home/.gitconfig", settings);
        self.finish(self.program("sh").args(["-ec", lines]).spawn().unwrap()).success().stdout.trim_end().to_owned()
    }
}

/// Serves the bare repositories in `folder`, to those who give `login` if there is one.
pub fn serve(folder: PathBuf, login: Option<&str>) -> Server {
    let wanted = login.map(|login| format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(login)));
    Server::on("127.0.0.1", move |request: &mut Request| {
        if wanted.is_some() && header(request, "Authorization") != wanted {
            let challenge: Header = "WWW-Authenticate: Basic realm=\"git\"".parse().unwrap();
            return Response::from_data([]).with_status_code(401).with_header(challenge);
        }
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let mut backend = Command::new("git");
        backend.arg("http-backend").env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        backend.env("GIT_PROJECT_ROOT", &folder).env("GIT_HTTP_EXPORT_ALL", "1").env("REMOTE_USER", "ada");
        backend.env("PATH_INFO", path).env("QUERY_STRING", query).env("REQUEST_METHOD", request.method().as_str());
        for (variable, name) in [
            ("CONTENT_TYPE", "Content-Type"),
            ("HTTP_CONTENT_ENCODING", "Content-Encoding"),
            ("GIT_PROTOCOL", "Git-Protocol"),
        ] {
            // A repository called `old` is served as by a git that gives only its branches and tags.
            backend.envs(
                header(request, name)
                    .filter(|_| !(path.starts_with("/old") && name == "Git-Protocol"))
                    .map(|value| (variable, value)),
            );
        }
        let mut body = Vec::new();
        request.as_reader().read_to_end(&mut body).unwrap();
        let mut child = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        _ = child.stdin.take().unwrap().write_all(&body);
        let output = child.wait_with_output().unwrap().stdout;
        let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let add = |response: Response<_>, line: &str| match line.strip_prefix("Status: ") {
            Some(status) => response.with_status_code(status[..3].parse::<u16>().unwrap()),
            None => response.with_header(line.parse::<Header>().unwrap()),
        };
        String::from_utf8_lossy(&output[..end]).lines().fold(Response::from_data(&output[end + 4..]), add)
    })
}
