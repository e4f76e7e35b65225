//! The client of one cluster and the runtime that drives it, each made when it is first needed.

use std::sync::OnceLock;

use tokio::runtime::Runtime;

use super::client::Client;
use super::connect;
use crate::model::error::{Diagnostic, Result};
use crate::model::run::Destination;
use crate::targets::address::Address;
use crate::targets::environment::Environment;

pub struct Connection {
    pub address: Address,
    environment: Environment,
    client: OnceLock<Result<Client, Diagnostic>>,
    runtime: OnceLock<std::io::Result<Runtime>>,
}

impl Connection {
    pub fn new(address: Address, environment: Environment) -> Self {
        Self { address, environment, client: OnceLock::new(), runtime: OnceLock::new() }
    }

    fn runtime(&self) -> Result<&Runtime> {
        let runtime = self
            .runtime
            .get_or_init(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());
        Ok(runtime.as_ref().map_err(|error| Diagnostic::error(format!("cannot start threads: {error}")))?)
    }

    /// Blocks until `work` is done. `work` must not call back into the target.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let runtime = self.runtime()?;
        let connect = async {
            let (config, destination) = connect::configure(&self.address).await?;
            Client::new(config, destination, self.environment.clone())
        };
        let client = self.client.get_or_init(|| runtime.block_on(connect)).as_ref().map_err(Clone::clone)?;
        runtime.block_on(work(client))
    }

    pub fn destination(&self) -> Result<Destination> {
        match self.client.get() {
            Some(Ok(client)) => Ok(client.destination.clone()),
            // Making a client may run a credential plugin, which `plan` must not.
            _ => Ok(self.runtime()?.block_on(connect::configure(&self.address))?.1),
        }
    }
}
