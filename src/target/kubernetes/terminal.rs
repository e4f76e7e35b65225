//! Attaches to a pod.

impl crate::target::terminal::Terminal for super::Kubernetes {}
