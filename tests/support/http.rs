//! An HTTP server that lives as long as its test.

use std::io::Cursor;
use std::sync::Arc;

use tiny_http::{Request, Response};

pub struct Server {
    server: Arc<tiny_http::Server>,
    pub url: String,
}

impl Server {
    /// On a free port of `host`, which is an address of this machine.
    pub fn on(host: &str, mut answer: impl FnMut(&mut Request) -> Response<Cursor<Vec<u8>>> + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http((host, 0)).unwrap());
        let (url, serving) = (format!("http://{}", server.server_addr()), server.clone());
        std::thread::spawn(move || {
            for mut request in serving.incoming_requests() {
                let response = answer(&mut request).with_chunked_threshold(usize::MAX);
                _ = request.respond(response);
            }
        });
        Self { server, url }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

pub fn header(request: &Request, name: &'static str) -> Option<String> {
    request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.to_string())
}
