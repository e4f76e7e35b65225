//! Keeps a list of a launch's Jobs short, however many of them have handed over their runs.
//!
//! A search adds a Job for each run, and lists the Jobs several times for each. Those that have handed over their runs
//! hardly change, so they are put on *shelves*: groups of a fixed size that share a label. A client that has seen a
//! whole shelf remembers it, and leaves it out of later lists. Whoever changes such a Job takes its label off, so that
//! every client sees it again.

use http::Method;
use k8s_openapi::api::batch::v1::Job;

use super::client::{Client, Metadata, Request, Resource};
use super::failure::Failure;
use super::render::names;

pub async fn list(client: &Client, selector: &str) -> Result<Vec<Job>, Failure> {
    let mut remembered = client.shelves.get(selector);
    let (listed, _) = client.list(Request::select(Method::GET, Resource::Jobs, &remembered.narrow(selector))).await?;
    let jobs = remembered.complete(listed);
    client.shelves.set(selector, remembered);
    Ok(jobs)
}

pub async fn list_metadata(client: &Client, selector: &str) -> Result<Vec<Metadata>, Failure> {
    let mut remembered = client.shelves.get(selector);
    let mut listed = client.list_metadata(Resource::Jobs, &remembered.narrow(selector)).await?;
    let headers = listed.iter().map(|job| (job.uid.as_str(), job.annotations.get(names::HEADER).map(String::as_str)));
    remembered.forget_outdated(headers);
    listed.extend(remembered.jobs().map(|job| Metadata::of(&job.metadata)));
    Ok(listed)
}
