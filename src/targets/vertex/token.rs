//! Access tokens: the one in the environment, or else those of Application Default Credentials.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcp_auth::TokenProvider;
use tokio::runtime::Runtime;

use super::site::variable;
use crate::model::error::{Diagnostic, ErrorKind};
use crate::targets::lock::lock;

const GIVEN: &str = "CLOUDSDK_AUTH_ACCESS_TOKEN";
const KEY_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const PATIENCE: Duration = Duration::from_secs(60);

pub enum Tokens {
    Given(String),
    /// The provider keeps its token, and renews it as it expires. The flag says whether it has ever given one.
    Default(Box<Runtime>, Mutex<Option<Arc<dyn TokenProvider>>>, AtomicBool),
}

impl Tokens {
    pub fn new() -> Result<Self, Diagnostic> {
        match variable(GIVEN) {
            Some(token) if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self::Given(token)),
            Some(_) => {
                Err(Diagnostic::error(format!("{GIVEN} does not hold a token"))
                    .hint(Self::Given(String::new()).remedy()))
            }
            None => {
                let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
                let runtime = runtime.map_err(|error| Diagnostic::error(format!("cannot start threads: {error}")))?;
                Ok(Self::Default(Box::new(runtime), Mutex::default(), AtomicBool::new(false)))
            }
        }
    }

    pub fn get(&self) -> Result<String, Diagnostic> {
        let (runtime, mut kept, has_worked) = match self {
            Self::Given(token) => return Ok(token.clone()),
            Self::Default(runtime, kept, has_worked) => (runtime, lock(kept), has_worked),
        };
        let fetch = async {
            let provider = match &*kept {
                Some(provider) => provider.clone(),
                None => kept.insert(gcp_auth::provider().await?).clone(),
            };
            provider.token(&[SCOPE]).await
        };
        let why = match runtime.block_on(async { tokio::time::timeout(PATIENCE, fetch).await }) {
            Ok(Ok(token)) => {
                has_worked.store(true, Ordering::Relaxed);
                return Ok(token.as_str().to_owned());
            }
            // The parser's own message may quote the credentials.
            Ok(Err(gcp_auth::Error::Json(what, _))) => what.to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "there was no answer".to_owned(),
        };
        // A token that worked before is most likely held up by the network.
        let kind = if has_worked.load(Ordering::Relaxed) { ErrorKind::Unreachable } else { ErrorKind::Denied };
        Err(Diagnostic::error(format!("cannot get a token for Google Cloud: {why}")).kind(kind).hint(self.remedy()))
    }

    /// Drops a token that was refused before its time. Returns whether there can be another.
    pub fn renew(&self) -> bool {
        let Self::Default(_, kept, _) = self else { return false };
        *lock(kept) = None;
        true
    }

    pub fn remedy(&self) -> String {
        match self {
            Self::Given(_) => {
                format!("set {GIVEN} to what `gcloud auth print-access-token` prints, which lasts an hour, or unset it")
            }
            Self::Default(..) if std::env::var_os(KEY_FILE).is_some() => {
                format!("{KEY_FILE} must name a valid key of a service account; for other credentials, unset it")
            }
            Self::Default(..) => "run `gcloud auth application-default login`".to_owned(),
        }
    }
}
