//! Finds a Service.

impl crate::target::services::Services for super::Kubernetes {}
