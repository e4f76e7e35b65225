//! Ports of a container, offered on this machine's loopback for as long as this process lives.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::cli::ui;
use crate::model::error::{Diagnostic, Result};
use crate::targets::target::Target;
use crate::targets::terminal::RunningContainer;

#[derive(Clone, Copy)]
pub struct Port {
    /// Zero is any that is free.
    near: u16,
    far: u16,
}

impl Port {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (near, far) = text.split_once(':').unwrap_or((text, text));
        match (near.parse(), far.parse()) {
            (Ok(near), Ok(far @ 1..)) => Ok(Self { near, far }),
            _ => Err("write 8888, or 9000:8888 to offer the container's 8888 on this machine's 9000"),
        }
    }

    pub fn listen(self) -> Result<TcpListener, Diagnostic> {
        let Self { near, far } = self;
        TcpListener::bind((Ipv4Addr::LOCALHOST, near)).map_err(|error| {
            Diagnostic::error(format!("`--port` cannot listen on 127.0.0.1:{near}: {error}"))
                .hint(format!("`--port 0:{far}` takes any port that is free"))
        })
    }

    pub fn forward(self, target: &Arc<dyn Target>, container: RunningContainer<'_>) -> Result<()> {
        let far = self.far;
        if self.near == far && target.terminal().is_some_and(|terminal| terminal.shares_loopback(container)) {
            ui::say(format!("port {far} is this machine's own, at 127.0.0.1:{far}"));
            return Ok(());
        }
        let listener = self.listen()?;
        let address = listener.local_addr().map_err(|error| Diagnostic::error(error.to_string()))?;
        ui::say(format!("forwarding {address} to port {far}"));
        // A browser tries again and again, and the shell needs its screen.
        let has_warned = Arc::new(AtomicBool::new(false));
        // These threads are never waited for, so they own all that they use.
        let (target, launch_id, container_id) =
            (target.clone(), container.launch_id.to_owned(), container.container_id.to_owned());
        std::thread::spawn(move || {
            for connection in listener.incoming() {
                let Ok(connection) = connection else {
                    std::thread::sleep(Duration::from_millis(100));
                    continue;
                };
                let (has_warned, target) = (has_warned.clone(), target.clone());
                let (launch_id, container_id) = (launch_id.clone(), container_id.clone());
                std::thread::spawn(move || {
                    let container = RunningContainer { launch_id: &launch_id, container_id: &container_id };
                    let outcome =
                        target.terminal().map_or(Ok(()), |terminal| terminal.forward(container, far, connection));
                    if !has_warned.swap(outcome.is_err(), Ordering::Relaxed) {
                        outcome.err().iter().flat_map(|error| &error.diagnostics).for_each(warn);
                    }
                });
            }
        });
        Ok(())
    }
}

/// The terminal may be raw, so each line brings its own carriage return.
fn warn(trouble: &Diagnostic) {
    _ = write!(io::stderr(), "\r\nwarning: {}\r\n", ui::printable(&trouble.message));
}
