//! Stands in for bazel-remote, which no package registry has. It follows that server's documented HTTP API.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use sha2::{Digest, Sha256};
use tiny_http::{Method, Request, Response};

use crate::http::{Server, header};

#[derive(Default)]
pub struct State {
    pub blobs: HashMap<String, Vec<u8>>,
    /// Each request's method, and the first word of its user agent.
    pub requests: Vec<String>,
    /// The statuses with which the next requests of a method are answered, last first.
    pub faults: Vec<(Method, u16)>,
    /// What a GET gets in place of a blob.
    pub forged: Option<Vec<u8>>,
    /// The `Authorization` that a PUT needs, as under --allow_unauthenticated_reads.
    pub writer: Option<&'static str>,
}

pub struct Cache {
    server: Server,
    state: Arc<Mutex<State>>,
}

impl Cache {
    pub fn on(host: &str) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = Server::on(host, move |request| {
            let (status, body) = shared.lock().unwrap().answer(request);
            Response::from_data(body).with_status_code(status)
        });
        Self { server, state }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state().requests)
    }
}

impl State {
    fn answer(&mut self, request: &mut Request) -> (u16, Vec<u8>) {
        let (method, agent) = (request.method().clone(), header(request, "User-Agent").unwrap_or_default());
        self.requests.push(format!("{method} {}", agent.split('/').next().unwrap()));
        let mut body = Vec::new();
        request.as_reader().read_to_end(&mut body).unwrap();
        if let Some((_, status)) = self.faults.pop_if(|(faulty, _)| *faulty == method) {
            return (status, b"a fault".to_vec());
        }
        let Some((_, hash)) = request.url().rsplit_once("/cas/").filter(|(_, hash)| hash.len() == 64) else {
            return (400, Vec::new());
        };
        let actual: String = Sha256::digest(&body).iter().map(|byte| format!("{byte:02x}")).collect();
        match (method, self.blobs.get(hash)) {
            (Method::Get | Method::Head, None) => (404, Vec::new()),
            (Method::Get | Method::Head, Some(blob)) => (200, self.forged.as_ref().unwrap_or(blob).clone()),
            (Method::Put, _) if self.writer.is_some() && header(request, "Authorization").as_deref() != self.writer => {
                (401, Vec::new())
            }
            (Method::Put, _) if request.body_length().is_none() || header(request, "Content-Encoding").is_some() => {
                (400, Vec::new())
            }
            (Method::Put, _) if actual != hash => (500, b"checksums don't match".to_vec()),
            (Method::Put, _) => {
                self.blobs.insert(actual, body);
                (200, Vec::new())
            }
            _ => (405, Vec::new()),
        }
    }
}
