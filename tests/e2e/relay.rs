//! A relay on loopback in front of the real API server, which injects the faults that a test asks for.
//!
//! `kubectl proxy` does the TLS and the login, so that this only has to speak plain HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::api::Proxy;
use crate::cluster::Cluster;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
}

impl Request {
    /// Whether it creates a Job for real.
    pub fn creates_job(&self) -> bool {
        self.method == "POST" && self.path.contains("/jobs") && !self.path.contains("dryRun")
    }
}

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    /// Answers with this status and reason, and a `Retry-After` if it is 429. The server never hears of it.
    Refuse(u16, &'static str),
    /// Closes the connection. The server never hears of it.
    Cut,
    /// The server acts on it, and the client gets this instead of the reply.
    StoreThenRefuse(u16),
    StoreThenCut,
    StoreThenHang,
    Delay(Duration),
}

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;

struct Shared {
    rule: Rule,
    requests: Vec<Request>,
    open: Vec<TcpStream>,
    /// Each request that changes something holds a copy until it is dealt with.
    busy: Arc<()>,
}

pub struct Relay {
    _proxy: Proxy,
    shared: Arc<Mutex<Shared>>,
}

impl Relay {
    /// Starts it, and points the cluster's `sweep` at it.
    pub fn start(cluster: &Cluster, rule: impl FnMut(&Request) -> Fault + Send + 'static) -> Self {
        let proxy = Proxy::start(cluster.kubectl_command());
        let upstream = proxy.address.clone();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        cluster.use_server(&format!("http://{}", listener.local_addr().unwrap()));
        let shared = Arc::new(Mutex::new(Shared {
            rule: Box::new(rule),
            requests: Vec::new(),
            open: Vec::new(),
            busy: Arc::default(),
        }));
        let for_threads = shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (shared, upstream) = (for_threads.clone(), upstream.clone());
                thread::spawn(move || {
                    _ = serve(&client, &upstream, &shared);
                    _ = client.shutdown(Shutdown::Both);
                });
            }
        });
        Self { _proxy: proxy, shared }
    }

    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        self.shared.lock().unwrap().rule = Box::new(rule);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().unwrap().requests.clone()
    }

    /// Waits until the server has acted on all that a client has sent.
    pub fn await_quiet(&self) {
        crate::support::eventually("no request is under way", || {
            Arc::strong_count(&self.shared.lock().unwrap().busy) == 1
        });
    }

    /// Cuts every watch and followed log, as a restart of the relay would.
    pub fn cut_streams(&self) {
        self.shared.lock().unwrap().open.drain(..).for_each(|client| _ = client.shutdown(Shutdown::Both));
    }
}

/// One request for each connection.
fn serve(mut client: &TcpStream, upstream: &str, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((method, path)) = head.first().and_then(|line| line.strip_suffix(" HTTP/1.1")?.split_once(' ')) else {
        return Ok(());
    };
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let request = Request { method: method.to_owned(), path: path.to_owned() };
    let (fault, _busy) = {
        let mut shared = shared.lock().unwrap();
        if path.contains("watch=true") || path.contains("follow=true") {
            shared.open.push(client.try_clone()?);
        }
        shared.requests.push(request.clone());
        ((shared.rule)(&request), (method != "GET").then(|| shared.busy.clone()))
    };
    let forward = |to: &mut dyn Write| {
        let mut server = TcpStream::connect(upstream)?;
        server
            .write_all(&[format!("{}\r\nconnection: close\r\n\r\n", head.join("\r\n")).as_bytes(), &body].concat())?;
        io::copy(&mut server, to).map(drop)
    };
    match fault {
        Fault::None => forward(&mut client),
        Fault::Refuse(code, reason) => refuse(client, code, reason),
        Fault::Cut => Ok(()),
        Fault::StoreThenRefuse(code) => forward(&mut io::sink()).and_then(|()| refuse(client, code, "InternalError")),
        Fault::StoreThenCut => forward(&mut io::sink()),
        Fault::StoreThenHang => forward(&mut io::sink()).and_then(|()| reader.read(&mut [0]).map(drop)),
        Fault::Delay(time) => {
            thread::sleep(time);
            forward(&mut client)
        }
    }
}

fn refuse(mut client: &TcpStream, code: u16, reason: &str) -> io::Result<()> {
    let body = serde_json::json!({ "kind": "Status", "code": code, "reason": reason, "message": format!("injected {reason}") }).to_string();
    let retry = if code == 429 { "retry-after: 1\r\n" } else { "" };
    client.write_all(
        format!("HTTP/1.1 {code} Injected\r\n{retry}connection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
            .as_bytes(),
    )
}
