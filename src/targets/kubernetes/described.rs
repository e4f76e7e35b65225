//! A workload together with its batch's header and its pods.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use super::workload::Workload;
use crate::model::run::Header;

/// A Job, or what stands for one, with its description read.
pub struct Described<'a> {
    pub workload: &'a Workload,
    pub job: &'a Job,
    pub header: Header,
    pub pods: Vec<&'a Pod>,
}
