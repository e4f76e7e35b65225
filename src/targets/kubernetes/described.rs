//! A workload together with its batch's header and its pods.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use super::workload::Workload;
use crate::model::run::Header;

/// A workload whose header has been read. `job` is the Job that the workload amounts to.
pub struct DescribedWorkload<'a> {
    pub workload: &'a Workload,
    pub job: &'a Job,
    pub header: Header,
    pub pods: Vec<&'a Pod>,
}
