//! The Secret that carries a batch's values from this machine. The batch's Jobs own it, so it goes with the last of
//! them. A later batch that brings no values borrows it.

use std::cmp::Reverse;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::client::{Client, Metadata, Request, Resource};
use super::failure::Failure;
use super::kinds;
use super::render::{Kind, labels, names};
use crate::model::error::{Diagnostic, Diagnostics, Error, ErrorKind, Result, Span, did_you_mean};
use crate::model::run::Header;
use crate::model::secret_values::SecretValues;
use crate::planner::plan::Batch;
use crate::planner::spec::{Secret, SecretSource};
use crate::targets::submission::{Submission, launch_is_gone};

/// More owners would not fit in one object. The Secret of a larger batch has no owner, and stays until `delete`.
const MAX_OWNERS: usize = 5_000;

pub fn is_needed(batch: &Batch) -> bool {
    batch.plan.spec.secrets.iter().any(Secret::is_from_this_machine)
}

/// A key in one of the cluster's own Secrets, without which a pod holds its GPUs and never starts.
pub struct Required<'a> {
    pub name: &'a str,
    key: &'a str,
    span: &'a Span,
}

pub fn required(batch: &Batch) -> impl Iterator<Item = Required<'_>> {
    batch.plan.spec.secrets.iter().filter_map(|secret| match &secret.source {
        SecretSource::Cluster { secret: name, key } if !secret.optional => {
            Some(Required { name, key, span: &secret.span })
        }
        _ => None,
    })
}

impl Required<'_> {
    pub async fn lack(&self, client: &Client) -> Result<Option<Diagnostic>, Failure> {
        let Self { name, key, span } = *self;
        let (message, hint) = match client.fetch::<Value>(&Request::get(Resource::Secrets, name)).await {
            Ok(found) if found["data"].get(key).is_some() => return Ok(None),
            Ok(found) => {
                let keys = found["data"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
                (format!("the Secret `{name}` has no key `{key}`"), did_you_mean(key, keys))
            }
            Err(failure) if failure.code() == Some(404) => (
                format!("there is no Secret `{name}` in the namespace `{}`", client.destination.namespace),
                format!("make it with: kubectl create secret generic {name} --from-file={key}=FILE"),
            ),
            Err(failure) => return Err(failure),
        };
        Ok(Some(Diagnostic::error(message).at(span).hint(hint)))
    }
}

/// Checks the Secrets that the sweep names. Without the right to read them this passes, and `status` reports any that
/// is missing.
pub async fn check_required(client: &Client, batch: &Batch) -> Result<()> {
    let answers = join_all(required(batch).map(async |secret| secret.lack(client).await)).await;
    let mut diagnostics = Diagnostics::default();
    answers.into_iter().filter_map(|answer| answer.ok()?).for_each(|lack| diagnostics.push(lack));
    diagnostics.check()
}

/// Asks whether the server would accept the launch's own Secret.
pub async fn check_own(client: &Client, batch: &Batch) -> Result<()> {
    if !is_needed(batch) {
        return Ok(());
    }
    let empty = manifest(&batch.header, "", &SecretValues::default(), json!([]));
    match client.send(&Request::create(Resource::Secrets, &empty).with("dryRun", "All")).await {
        // A later batch may borrow a Secret, which takes no right.
        Err(failure) if failure.lacks_rights() && batch.header.batch.number > 0 => Ok(()),
        Err(failure) if !failure.already_exists() => Err(client.error(failure)),
        _ => Ok(()),
    }
}

/// Returns the Secret of the batch before this one, if this one needs values and brings none.
pub async fn to_borrow(client: &Client, submission: &Submission<'_>) -> Result<Option<String>> {
    let header = &submission.batch.header;
    if !is_needed(submission.batch) || header.batch.number == 0 || submission.secrets.iter().next().is_some() {
        return Ok(None);
    }
    let workloads = workloads_of_launch(client, header).await?;
    let described = workloads.iter().filter_map(|(_, workload)| Some((workload.header()?, workload)));
    let earlier = described.filter(|(own, _)| own.batch.number < header.batch.number).collect_vec();
    let (_, latest) =
        earlier.iter().max_by_key(|(own, _)| own.batch.number).ok_or_else(|| launch_is_gone(&header.id))?;
    // Its owners show that it is there, so that whoever steers needs no right on Secrets.
    let has_owner = |name: &String| earlier.iter().any(|(own, _)| names::secret(own) == *name);
    let name = secret_of(latest).filter(|name| has_owner(name) || header.steering.is_none());
    Ok(Some(name.ok_or_else(|| secret_is_gone(header))?))
}

/// Keeps a borrowed Secret from going when the Jobs that lent it expire. Those of a steered launch do not.
pub async fn keep_borrowed(client: &Client, batch: &Batch, name: &str) -> Result<()> {
    if batch.header.steering.is_some() {
        return Ok(());
    }
    let mut users = workloads_of_launch(client, &batch.header).await?;
    users.retain(|(_, workload)| secret_of(workload).as_deref() == Some(name));
    let change = json!({ "metadata": { "ownerReferences": references(&users) } }).to_string();
    match client.send(&Request::patch(Resource::Secrets, name, &change)).await {
        Ok(_) => Ok(()),
        Err(failure) if failure.code() == Some(404) => Err(secret_is_gone(&batch.header).into()),
        // A refusal may quote values that this command does not know, and so cannot mask.
        Err(failure) if failure.lacks_rights() => Err(client.error(failure)),
        Err(failure) => Err(client.error(failure.saying(format!("the Secret `{name}` cannot be changed")))),
    }
}

fn secret_of(workload: &Metadata) -> Option<String> {
    workload.annotations.get(names::BORROWED_SECRET).cloned().or_else(|| Some(names::secret(&workload.header()?)))
}

fn secret_is_gone(header: &Header) -> Diagnostic {
    Diagnostic::error(format!("the Secret of `{}` has gone with the Jobs that owned it", header.id))
        .kind(ErrorKind::Conflict)
        .hint("`sweep apply` makes a new launch, which goes on from this one")
}

/// Creates the Secret with the Jobs so far as its owners, so that a command which is killed leaves no Secret without an
/// owner.
pub async fn create(client: &Client, header: &Header, call: &str, values: &SecretValues) -> Result<()> {
    let secret = manifest(header, call, values, references(&jobs_of_batch(client, header).await?));
    send(client, &secret).await.map_err(|failure| without_values(client, failure, values))
}

/// Under a short `ttl`, the first Job may have gone by now and taken the Secret along. It is then made again,
/// and the pods that wait for it start by themselves.
pub async fn make_all_jobs_owners(client: &Client, header: &Header, call: &str, values: &SecretValues) -> Result<()> {
    let jobs = jobs_of_batch(client, header).await?;
    // The Secret is about to be collected, and would stay for ever if its owners were taken from it.
    if jobs.is_empty() {
        return Ok(());
    }
    let change = json!({ "metadata": { "ownerReferences": references(&jobs) } }).to_string();
    let handed = match client.send(&Request::patch(Resource::Secrets, &names::secret(header), &change)).await {
        Err(failure) if failure.code() == Some(404) => {
            send(client, &manifest(header, call, values, references(&jobs))).await
        }
        other => other.map(drop),
    };
    handed.map_err(|failure| without_values(client, failure, values))
}

async fn send(client: &Client, secret: &str) -> Result<(), Failure> {
    match client.send(&Request::create(Resource::Secrets, secret)).await {
        // The name holds the time of the launch, so this is an earlier try's.
        Err(failure) if !failure.already_exists() => Err(failure),
        _ => Ok(()),
    }
}

async fn workloads_of_launch(client: &Client, header: &Header) -> Result<Vec<(Kind, Metadata)>> {
    kinds::list_metadata(client, &names::selector(&header.id)).await.map_err(|failure| client.error(failure))
}

async fn jobs_of_batch(client: &Client, header: &Header) -> Result<Vec<(Kind, Metadata)>> {
    let mut jobs = workloads_of_launch(client, header).await?;
    jobs.retain(|(_, job)| job.header().is_some_and(|own| own.batch.number == header.batch.number));
    Ok(jobs)
}

/// Returns the `ownerReferences` of an object that is to go with the last of these.
pub fn references<'a>(owners: impl IntoIterator<Item = &'a (Kind, Metadata)>) -> Value {
    let owners = owners.into_iter().collect_vec();
    let reference = |(kind, owner): &(Kind, Metadata)| {
        let version = kinds::api_version(kinds::resource_of(*kind));
        json!({ "apiVersion": version, "kind": kinds::name_of(*kind), "name": owner.name, "uid": owner.uid })
    };
    if owners.len() > MAX_OWNERS { json!([]) } else { owners.into_iter().map(reference).collect() }
}

fn manifest(header: &Header, call: &str, values: &SecretValues, owners: Value) -> String {
    let mut labels = labels(header);
    labels.insert(names::CALL_LABEL, call.into());
    let data: Map<_, _> =
        values.iter().map(|(name, value)| (name.into(), BASE64_STANDARD.encode(value).into())).collect();
    let metadata = json!({ "name": names::secret(header), "labels": labels, "ownerReferences": owners });
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "immutable": true, "data": data }).to_string()
}

/// An admission webhook may quote what it refuses.
fn without_values(client: &Client, failure: Failure, values: &SecretValues) -> Error {
    let message = masked(failure.message(), values.iter().map(|(_, value)| value));
    client.error(failure.saying(message))
}

/// Masks the longest values first, since a short value that was replaced inside a long one would leave the rest of that
/// to be read.
fn masked<'a>(message: &str, values: impl Iterator<Item = &'a str>) -> String {
    let forms = values.flat_map(|value| value.lines().map(str::to_owned).chain([BASE64_STANDARD.encode(value)]));
    let forms = forms.filter(|form| !form.is_empty()).sorted_by_key(|form| Reverse(form.len()));
    forms.fold(message.to_owned(), |message, form| message.replace(&form, "[secret]"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_value_does_not_uncover_a_long_one() {
        let masked = super::masked("refused aHVudGVyMg== and hunter2", ["2", "H", "hunter2"].into_iter());
        assert_eq!(masked, "refused [secret] and [secret]");
    }
}
