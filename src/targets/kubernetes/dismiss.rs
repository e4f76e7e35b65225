//! Tells the containers that wait for more runs that none will come.

use futures::future::try_join_all;
use itertools::Itertools;

use super::client::{Client, Resource};
use super::failure::Failure;
use super::render::names;
use super::workload::Workload;
use super::{inbox, kinds, listing, objects};
use crate::model::run::Header;

pub async fn dismiss(client: &Client, id: &str, call: &str) -> Result<(), Failure> {
    let selector = &kinds::within(client.target(), &names::selector(id));
    let workloads = listing::list(client, kinds::served(client).await?, selector).await?;
    let header =
        |workload: &Workload| Header::from_json(objects::annotation(&workload.job.metadata, names::HEADER)?).ok();
    let headers = workloads
        .iter()
        .filter(|workload| objects::may_make_pods(&workload.job))
        .filter_map(|workload| header(workload));
    let batches = headers.filter(|header| header.linger > 0).unique_by(|header| header.batch.number).collect_vec();
    if batches.is_empty() {
        return Ok(());
    }
    let post = |header| inbox::post(client, header, format!("dismiss-{call}"), "\n".to_owned(), call);
    try_join_all(batches.iter().map(post)).await?;
    let (pods, bell) = (listing::list_pods(client, selector).await?, inbox::ring(call, None));
    let live = pods.iter().filter(|pod| !objects::is_over(pod));
    try_join_all(live.map(|pod| client.patch(Resource::Pods, objects::name(&pod.metadata), &bell))).await.map(drop)
}
