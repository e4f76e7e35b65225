//! Access tokens: the one in the environment, or else those of Application Default Credentials.
//!
//! Whichever source comes first is the identity. If it is broken, that is an error, and no other source is tried.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use gcp_auth::{CustomServiceAccount, GCloudAuthorizedUser, MetadataServiceAccount, TokenProvider};
use serde_json::Value;

use super::site::variable;
use crate::model::error::{Diagnostic, ErrorKind};
use crate::targets::lock::lock;

const GIVEN: &str = "CLOUDSDK_AUTH_ACCESS_TOKEN";
const KEY_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const QUOTA_PROJECT: &str = "GOOGLE_CLOUD_QUOTA_PROJECT";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_ENDPOINT: &str = "https://oauth2.googleapis.com/token";
const PATIENCE: Duration = Duration::from_secs(60);
/// Tokens last an hour, but gcloud and the metadata server may hand out an old one. A refusal renews it sooner.
const KEPT_FOR: Duration = Duration::from_secs(20 * 60);

#[derive(Clone)]
pub struct Token {
    pub secret: String,
    /// Whose quota a user's calls count against. Without it, that is the project of gcloud itself, which all share.
    pub quota_project: Option<String>,
}

pub enum Tokens {
    Given(String),
    /// The token with the time at which it was fetched, and whether there has ever been one.
    Default(Mutex<Option<(Token, SystemTime)>>, AtomicBool),
}

impl Tokens {
    pub fn new() -> Result<Self, Diagnostic> {
        match variable(GIVEN) {
            Some(token) if is_token(&token) => Ok(Self::Given(token)),
            Some(_) => {
                Err(Diagnostic::error(format!("{GIVEN} does not hold a token"))
                    .hint(Self::Given(String::new()).remedy()))
            }
            None => Ok(Self::Default(Mutex::default(), AtomicBool::new(false))),
        }
    }

    pub fn get(&self) -> Result<Token, Diagnostic> {
        let (mut kept, has_worked) = match self {
            Self::Given(secret) => return Ok(Token { secret: secret.clone(), quota_project: variable(QUOTA_PROJECT) }),
            Self::Default(kept, has_worked) => (lock(kept), has_worked),
        };
        // The wall clock goes on while a laptop sleeps.
        if let Some((token, _)) = kept.as_ref().filter(|(_, at)| at.elapsed().is_ok_and(|age| age < KEPT_FOR)) {
            return Ok(token.clone());
        }
        match fetch() {
            Ok(token) => {
                has_worked.store(true, Ordering::Relaxed);
                *kept = Some((token.clone(), SystemTime::now()));
                Ok(token)
            }
            Err(why) => {
                // A token that worked before is most likely held up by the network.
                let kind = if has_worked.load(Ordering::Relaxed) { ErrorKind::Unreachable } else { ErrorKind::Denied };
                let error = Diagnostic::error(format!("cannot get a token for Google Cloud: {why}"));
                Err(error.kind(kind).hint(self.remedy()))
            }
        }
    }

    /// Drops a token that was refused before its time. Returns whether there can be another.
    pub fn renew(&self) -> bool {
        let Self::Default(kept, _) = self else { return false };
        *lock(kept) = None;
        true
    }

    pub fn remedy(&self) -> String {
        match self {
            Self::Given(_) => {
                format!("set {GIVEN} to what `gcloud auth print-access-token` prints, which lasts an hour, or unset it")
            }
            Self::Default(..) if variable(KEY_FILE).is_some() => {
                format!("{KEY_FILE} must name a valid key of a service account, or a valid login; or else unset it")
            }
            Self::Default(..) => "run `gcloud auth application-default login`".to_owned(),
        }
    }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Returns the file that the user has named, or else the one that gcloud's login has left.
fn credentials_file() -> Option<PathBuf> {
    let gcloud = variable("CLOUDSDK_CONFIG").map(PathBuf::from);
    let gcloud = gcloud.or_else(|| Some(std::env::home_dir()?.join(".config/gcloud")));
    let login = gcloud.map(|folder| folder.join("application_default_credentials.json")).filter(|path| path.exists());
    variable(KEY_FILE).map(PathBuf::from).or(login)
}

/// The file is read for each token, so that a new login reaches a command that is waiting.
fn fetch() -> Result<Token, String> {
    let Some(path) = credentials_file() else {
        let secret = provided(async {
            match MetadataServiceAccount::new().await {
                Ok(machine) => machine.token(&[SCOPE]).await,
                Err(_) => match GCloudAuthorizedUser::new().await {
                    Ok(gcloud) => gcloud.token(&[SCOPE]).await,
                    Err(_) => Err(gcp_auth::Error::Str("there is no login, no key and no metadata server")),
                },
            }
        })?;
        return Ok(Token { secret, quota_project: variable(QUOTA_PROJECT) });
    };
    let text = std::fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let file: Value = serde_json::from_str(&text).map_err(|_| format!("{} is not JSON", path.display()))?;
    let secret = match file["type"].as_str() {
        Some("authorized_user") => refresh(&file)?,
        Some("service_account") | None => {
            provided(async { CustomServiceAccount::from_json(&text)?.token(&[SCOPE]).await })?
        }
        Some(_) => ask_gcloud(&path)?,
    };
    let quota_project = variable(QUOTA_PROJECT).or(file["quota_project_id"].as_str().map(str::to_owned));
    Ok(Token { secret, quota_project: quota_project.filter(|project| !project.is_empty()) })
}

fn provided(
    token: impl Future<Output = Result<std::sync::Arc<gcp_auth::Token>, gcp_auth::Error>>,
) -> Result<String, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(|error| error.to_string())?.block_on(async { tokio::time::timeout(PATIENCE, token).await }) {
        Ok(Ok(token)) => Ok(token.as_str().to_owned()),
        // The parser's own message may quote the credentials.
        Ok(Err(gcp_auth::Error::Json(what, _))) => Err(what.to_owned()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("there was no answer".to_owned()),
    }
}

/// Trades a user's login for a token. gcp_auth can do so only for a file in one place, and through no proxy.
fn refresh(login: &Value) -> Result<String, String> {
    let fields = ["client_id", "client_secret", "refresh_token"].map(|key| (key, login[key].as_str().unwrap_or("")));
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "refresh_token").extend_pairs(fields);
    let failed = |error: reqwest::Error| format!("cannot renew the login: {}", error.without_url());
    let http = crate::targets::http::client().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none());
    let request = http.build().map_err(failed)?.post(login["token_uri"].as_str().unwrap_or(TOKEN_ENDPOINT));
    let request = request.header("content-type", "application/x-www-form-urlencoded").body(form.finish());
    let reply: Value = crate::targets::http::send(request).and_then(|reply| reply.json()).map_err(failed)?;
    let why = reply["error_description"].as_str().or(reply["error"].as_str()).unwrap_or("no cause is given");
    reply["access_token"].as_str().map(str::to_owned).ok_or_else(|| format!("Google refuses the login: {why}"))
}

/// gcloud knows every other kind of credentials, such as an impersonation or a federated identity.
fn ask_gcloud(path: &Path) -> Result<String, String> {
    let mut gcloud = Command::new("gcloud");
    gcloud.args(["auth", "application-default", "print-access-token", "--quiet"]).env(KEY_FILE, path);
    let printed = gcloud.output().map_err(|error| format!("{} needs gcloud: {error}", path.display()))?;
    let token = String::from_utf8_lossy(&printed.stdout).trim().to_owned();
    if printed.status.success() && is_token(&token) {
        return Ok(token);
    }
    Err(format!("`gcloud auth application-default print-access-token` fails on {}", path.display()))
}
