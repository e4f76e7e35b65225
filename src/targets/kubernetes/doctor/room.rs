//! Whether a pod fits on a node and in a quota. It does no I/O.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;

use crate::model::error::count;
use crate::targets::finding::{Finding, Severity};
use crate::targets::target::Capacity;

/// Parses a quantity, such as `500m`, `16Gi` or `1e3`.
pub fn quantity(written: &Value) -> f64 {
    let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
    let scaled = |(power, prefix): (i32, &str)| {
        let binary = text.strip_suffix(&format!("{}i", prefix.to_uppercase())).map(|number| (number, 1024_f64));
        let (number, base) = binary.or_else(|| Some((text.strip_suffix(prefix)?, 1000.0)))?;
        Some(number.parse::<f64>().ok()? * base.powi(power))
    };
    let thousandths = || Some(text.strip_suffix('m')?.parse::<f64>().ok()? / 1000.0);
    let large = (1..).zip(["k", "M", "G", "T", "P", "E"]).find_map(scaled);
    large.or_else(thousandths).or_else(|| text.parse().ok()).unwrap_or(0.0)
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Sums the resources of a pod's containers and sidecars. A limit with no request counts as the request too.
pub fn amounts<'a>(pod: &'a Value, bound: &str) -> BTreeMap<&'a str, f64> {
    let sidecars = items(&pod["initContainers"]).filter(|container| container["restartPolicy"] == "Always");
    let mut sums = BTreeMap::new();
    for resources in items(&pod["containers"]).chain(sidecars).map(|container| &container["resources"]) {
        let own: BTreeMap<_, _> = entries(&resources["limits"]).chain(entries(&resources[bound])).collect();
        own.into_iter().for_each(|(name, amount)| *sums.entry(name.as_str()).or_default() += quantity(amount));
    }
    sums
}

/// Returns why this node cannot hold the pod even when it is empty.
fn objection(pod: &Value, node: &Value) -> Option<String> {
    let unmatched = entries(&pod["nodeSelector"]).find(|(key, value)| node["metadata"]["labels"][key] != **value);
    let tolerates = |taint: &Value, toleration: &Value| {
        let agrees = |field: &str| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
        agrees("key")
            && agrees("effect")
            && (toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]))
    };
    let repels = |taint: &&Value| {
        taint["effect"] != "PreferNoSchedule" && !items(&pod["tolerations"]).any(|own| tolerates(taint, own))
    };
    let has = &node["status"]["allocatable"];
    let short = amounts(pod, "requests").into_iter().find(|(name, wanted)| *wanted > quantity(&has[name]));
    let label = unmatched.map(|(key, value)| format!("no label {key}={}", text(value)));
    let size = short
        .map(|(name, _)| format!("{} {name}", has[name].as_str().map_or("no".into(), |has| format!("only {has}"))));
    let taint = items(&node["spec"]["taints"]).find(repels).map(|taint| format!("the taint {}", text(&taint["key"])));
    label.or(size).or(taint)
}

pub fn on_nodes(pod: &Value, nodes: &[Value]) -> Finding {
    let objections = nodes.iter().filter_map(|node| objection(pod, node)).collect_vec();
    if objections.len() < nodes.len() {
        let fitting = nodes.len() - objections.len();
        return Severity::Fine.on("nodes", format!("{fitting} of {} can hold a container", count(nodes.len(), "node")));
    }
    let kinds = objections.iter().counts().into_iter().sorted_by_key(|(why, number)| (usize::MAX - number, *why));
    let why = kinds.take(3).map(|(why, number)| format!("; {number} with {why}")).join("");
    let remedy = "ask for less under [resources], or check `accelerator`, `node_selector` and `tolerations`";
    let finding = Severity::Problem.on("nodes", format!("no node can hold a container{why}")).remedy(remedy);
    // In a cloud, the GPU pool often has no node until a pod asks for one.
    match nodes.iter().any(|node| node["spec"]["providerID"].is_string()) {
        true => Finding { severity: Severity::Warning, ..finding }.remedy("an autoscaler may add one"),
        false => finding,
    }
}

/// Returns each limit of the quotas that cover all pods: the quota, the limit's key, and its value.
/// A quota with scopes covers only some, and the server's dry run tells which.
fn limits(quotas: &[Value]) -> impl Iterator<Item = (&Value, &String, &Value)> {
    let general =
        quotas.iter().filter(|quota| quota["spec"]["scopes"].is_null() && quota["spec"]["scopeSelector"].is_null());
    general.flat_map(|quota| entries(&quota["spec"]["hard"]).map(move |(key, hard)| (quota, key, hard)))
}

/// Returns how much of a quota's `key` the largest of the pods takes.
fn largest_share(pods: &[&Value], key: &str) -> f64 {
    let (bound, resource) =
        key.strip_prefix("limits.").map_or(("requests", key.trim_start_matches("requests.")), |name| ("limits", name));
    let of_pod = |pod: &&Value| if key == "pods" { Some(1.0) } else { amounts(pod, bound).get(resource).copied() };
    pods.iter().filter_map(of_pod).fold(0.0, f64::max)
}

/// Returns how many such pods the tightest quota holds when nothing else uses it.
pub fn capacity(pods: &[&Value], quotas: &[Value]) -> Option<Capacity> {
    let of_limit = |(quota, key, hard): (&Value, &String, &Value)| {
        let wanted = Some(largest_share(pods, key)).filter(|wanted| *wanted > 0.0)?;
        // In floats, 0.6 holds just under three of 0.2.
        let containers = (quantity(hard) / wanted + 1e-9) as usize;
        let source = format!("the quota `{}` ({key}: {})", text(&quota["metadata"]["name"]), text(hard));
        Some(Capacity { containers, source })
    };
    limits(quotas).filter_map(of_limit).min_by_key(|capacity| capacity.containers)
}

/// `at_once` is how many containers would run at once, if they are of one size. `objects` has the number that the launch makes of each kind, by
/// a quota's name for it.
pub fn in_quotas(
    pods: &[&Value],
    at_once: Option<usize>,
    objects: &BTreeMap<String, usize>,
    quotas: &[Value],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(at_once) = at_once
        && let Some(Capacity { containers, source }) =
            capacity(pods, quotas).filter(|capacity| (1..at_once).contains(&capacity.containers))
    {
        let holds = format!("{source} holds {} of the {at_once} at once", count(containers, "container"));
        let remedy = format!("set max_parallel = {containers}, as `apply` does by itself if the sweep has none");
        findings.push(Severity::Warning.on("quota", holds).remedy(remedy));
    }
    for (quota, key, hard) in limits(quotas) {
        let (name, used) = (text(&quota["metadata"]["name"]), &quota["status"]["used"][key]);
        let (left, state) =
            (quantity(hard) - quantity(used), format!("{key} of `{name}`: {} of {} used", text(used), text(hard)));
        let wanted = largest_share(pods, key);
        findings.extend(match objects.get(key).or(objects.get(&format!("count/{key}"))) {
            Some(&number) if number as f64 > left => Some(
                Severity::Problem
                    .on("quota", format!("the launch needs {number} more; {state}"))
                    .remedy("`sweep delete` old launches, or set kubernetes.layout = \"indexed\""),
            ),
            None if wanted > quantity(hard) => Some(
                Severity::Problem
                    .on("quota", format!("one container would never fit; {state}"))
                    .remedy("ask for less under [resources], or for a larger quota"),
            ),
            None if wanted > 0.0 && wanted > left => Some(
                Severity::Warning
                    .on("quota", format!("containers will wait; {state}"))
                    .remedy("`sweep list` shows what is running"),
            ),
            _ => None,
        });
    }
    let fine = if quotas.is_empty() { "the namespace has none" } else { "there is room for a container" };
    if findings.is_empty() { vec![Severity::Fine.on("quota", fine)] } else { findings }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_read_as_the_server_writes_them() {
        let written = [json!("500m"), json!("2Ki"), json!("3k"), json!("1Gi"), json!("1e3"), json!(8), json!(null)];
        assert_eq!(written.each_ref().map(quantity), [0.5, 2048.0, 3000.0, 1_073_741_824.0, 1000.0, 8.0, 0.0]);
    }

    #[test]
    fn a_taint_repels_only_a_pod_that_does_not_tolerate_it() {
        let node = json!({ "spec": { "taints": [{ "key": "gpu", "value": "a", "effect": "NoSchedule" }] } });
        for (toleration, fits) in [
            (json!({ "operator": "Exists" }), true),
            (json!({ "key": "gpu", "value": "a" }), true),
            (json!({ "key": "gpu", "value": "b" }), false),
            (json!({ "key": "gpu", "operator": "Exists", "effect": "NoExecute" }), false),
        ] {
            assert_eq!(objection(&json!({ "tolerations": [toleration] }), &node).is_none(), fits, "{toleration}");
        }
    }
}
