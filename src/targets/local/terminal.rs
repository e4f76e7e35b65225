//! Attaches to a local launch, whose containers are processes of this machine.

use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use super::runtime::LocalRuntime;
use crate::model::error::Result;
use crate::targets::terminal::{RunningContainer, Session, Terminal, attach_through, forward_to};

impl Terminal for LocalRuntime {
    fn attach(&self, _: RunningContainer<'_>, session: &Session<'_>) -> Result<i32> {
        attach_through(Command::new(&session.command[0]).args(&session.command[1..]), session.interrupt)
    }

    fn forward(&self, _: RunningContainer<'_>, port: u16, connection: TcpStream) -> Result<()> {
        forward_to((Ipv4Addr::LOCALHOST, port).into(), connection)
    }

    fn shares_loopback(&self, _: RunningContainer<'_>) -> bool {
        true
    }
}
