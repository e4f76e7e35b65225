//! Why a request failed, whether that will pass, and what the user can do about it.

use std::time::Duration;

use super::connect::NO_CLUSTER;
use crate::model::error::{Diagnostic, ErrorKind};
use crate::model::run::Destination;

#[derive(Clone, Debug)]
pub enum Failure {
    Refused {
        code: u16,
        reason: String,
        message: String,
        retry_after: Option<u64>,
        /// A remedy from a caller that knows more than the message tells.
        remedy: Option<&'static str>,
    },
    /// There was no reply, or only part of one.
    Transport(String),
    Credentials,
    Unexpected(String),
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        // A credential plugin's failure quotes what the plugin printed, and that may be a token.
        if matches!(error, kube::Error::Auth(_)) || causes.clone().any(|cause| cause.is::<kube::client::AuthError>()) {
            return Self::Credentials;
        }
        Self::Transport(causes.by_ref().last().map(ToString::to_string).unwrap_or_default())
    }
}

impl Failure {
    pub fn silence() -> Self {
        Self::Transport("it did not answer in time".to_owned())
    }

    pub fn refusal(code: u16, body: &[u8], retry_after: Option<u64>) -> Self {
        let status: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let message = status["message"].as_str().map_or_else(|| format!("HTTP status {code}"), str::to_owned);
        let reason = status["reason"].as_str().unwrap_or_default().to_owned();
        Self::Refused { code, reason, message, retry_after, remedy: None }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Refused { message, .. } | Self::Transport(message) | Self::Unexpected(message) => message,
            Self::Credentials => "no credentials",
        }
    }

    pub fn saying(mut self, text: String) -> Self {
        if let Self::Refused { message, .. } | Self::Transport(message) | Self::Unexpected(message) = &mut self {
            *message = text;
        }
        self
    }

    pub fn with_remedy(mut self, text: &'static str) -> Self {
        if let Self::Refused { remedy, .. } = &mut self {
            *remedy = Some(text);
        }
        self
    }

    /// Returns the refusal without the name of the object that was tried.
    pub fn cause(&self) -> &str {
        self.message().split_once("is forbidden: ").map_or(self.message(), |(_, cause)| cause)
    }

    pub fn exceeds_quota(&self) -> bool {
        self.message().contains("exceeded quota")
    }

    /// Returns whether the server has no such kind, rather than no such object or namespace, which it would name.
    pub fn lacks_kind(&self) -> bool {
        self.code() == Some(404) && !self.message().ends_with("\" not found")
    }

    fn has_reason(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { reason, .. } if reason == wanted)
    }

    pub fn already_exists(&self) -> bool {
        self.has_reason("AlreadyExists")
    }

    /// Returns whether the request was refused because of who sent it, and not because of its content.
    pub fn lacks_rights(&self) -> bool {
        self.code() == Some(403) && self.message().contains(" cannot ") && self.message().contains(" resource ")
    }

    /// Returns whether the server did nothing and wants the request again. Quota answers `Conflict` when creates race.
    pub fn means_later(&self) -> bool {
        self.code() == Some(429) || self.has_reason("Conflict") || self.message().contains("status unknown for quota")
    }

    /// Returns whether this is a passing fault, after which the request may or may not have been carried out.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Transport(_) | Self::Refused { code: 408 | 500.., .. })
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => retry_after.map(|seconds| Duration::from_secs(seconds.min(60))),
            _ => None,
        }
    }

    fn kind(&self) -> ErrorKind {
        if self.may_pass() || self.means_later() {
            ErrorKind::Unreachable
        } else if matches!(self, Self::Credentials | Self::Refused { code: 401, .. }) || self.lacks_rights() {
            ErrorKind::Denied
        } else {
            ErrorKind::Refused
        }
    }

    pub fn explain(&self, destination: &Destination) -> Diagnostic {
        let (server, namespace) = (&destination.server, &destination.namespace);
        // A refusal may quote a whole pod spec.
        let message: String = self.message().chars().take(1200).collect();
        let (message, remedy) = match self {
            Self::Transport(_) => {
                let error = Diagnostic::error(format!("cannot reach the cluster at {server}: {message}"));
                return error
                    .kind(self.kind())
                    .hint("check your network or VPN, or choose another `--context`")
                    .hint(NO_CLUSTER);
            }
            Self::Credentials => (
                format!("cannot get credentials for {server}"),
                "log in again; `kubectl get jobs` shows what the credential plugin says".to_owned(),
            ),
            Self::Unexpected(_) => (
                format!("{server} does not answer as Kubernetes does: {message}"),
                "check the server's URL in the kubeconfig".to_owned(),
            ),
            Self::Refused { code: 401, .. } => (
                format!("{server} does not accept your credentials"),
                "log in again, or renew the kubeconfig".to_owned(),
            ),
            _ if self.lacks_rights() => (
                format!("you lack rights in the namespace `{namespace}`: {message}"),
                "choose another namespace with `-n`, or ask for the Role in docs/targets/kubernetes.md".to_owned(),
            ),
            _ if self.may_pass() || self.means_later() => {
                (format!("{server} keeps failing: {message}"), "try again later".to_owned())
            }
            _ => (format!("the cluster refused: {message}"), self.remedy().to_owned()),
        };
        Diagnostic::error(message).kind(self.kind()).hint(remedy)
    }

    /// Returns the remedy for a request that was refused because of its content.
    pub fn remedy(&self) -> &'static str {
        if let Self::Refused { remedy: Some(remedy), .. } = self {
            return remedy;
        }
        let remedies = [
            (
                "count/jobs",
                "finished Jobs count too: `sweep delete` old launches, or set kubernetes.layout = \"indexed\"",
            ),
            (
                "configmaps=",
                "a snapshot takes a ConfigMap for each MiB, until its launch is deleted: `sweep delete` old launches, narrow `code.include`, or name a cache in [code.cache]",
            ),
            ("must specify", "the namespace's quota needs `cpu` and `memory` under [resources]"),
            ("quota", "free some of the namespace's quota, or ask for less under [resources]"),
            ("serviceaccount", "check `kubernetes.service_account`"),
            ("PriorityClass", "check `kubernetes.priority` against `kubectl get priorityclasses`"),
            ("PodSecurity", "add the securityContext that it asks for with `kubernetes.patch`"),
            ("namespaces \"", "create the namespace, or choose another with `-n`"),
        ];
        let found = remedies.into_iter().find(|(sign, _)| self.message().contains(sign));
        found.map_or("check [kubernetes], its patch and its template; `--dry-run` shows what is sent", |(_, remedy)| {
            remedy
        })
    }
}
