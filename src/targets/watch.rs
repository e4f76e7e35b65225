//! Watches one launch. The caller pulls, so between two polls it is free to cancel runs or submit more.

use std::time::Duration;

use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::model::error::{Diagnostic, Result};
use crate::model::run::LaunchStatus;

/// For how long a target may be out of reach before waiting is given up. A wait of days must outlast a laptop's
/// change of network.
pub const LONGEST_OUTAGE: Duration = Duration::from_secs(600);

/// The launch, or `None` if it is gone. After an error of the kind `Unreachable` the watch goes on.
pub type Sighting = Result<Option<LaunchStatus>>;

pub trait Watch: Send {
    /// Returns the launch if it may have changed since the last poll. It does not wait for the network.
    fn poll(&mut self) -> Option<Sighting>;
}

/// A watch whose work is done by a thread, so that a slow reply holds up neither a timeout nor Ctrl-C.
pub(super) struct InBackground(Receiver<Sighting>);

impl InBackground {
    /// `work` must end once it finds the channel closed. It is not waited for.
    pub fn start(work: impl FnOnce(Sender<Sighting>) + Send + 'static) -> Box<dyn Watch> {
        let (sender, receiver) = channel(1);
        std::thread::spawn(move || work(sender));
        Box::new(Self(receiver))
    }
}

impl Watch for InBackground {
    fn poll(&mut self) -> Option<Sighting> {
        match self.0.try_recv() {
            Ok(sighting) => Some(sighting),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(Diagnostic::error("the watch on the launch broke off").into())),
        }
    }
}
