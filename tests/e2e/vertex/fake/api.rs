//! The answers to requests, and the faults among them.

use std::sync::Arc;

use serde_json::{Value, json};
use tiny_http::Request;

use super::filter::Filter;
use super::machine::Machine;
use super::{Fault, Job, Order, PROJECT, Shared, State, now, rules};

/// Far fewer than were asked for, which the service is free to give.
const JOBS_ON_A_PAGE: usize = 3;
const ENTRIES_ON_A_PAGE: usize = 200;

type Answer = (u16, Value);

fn refusal(code: u16, message: &str) -> Answer {
    (code, json!({ "error": { "code": code, "message": message } }))
}

pub fn serve(shared: &Arc<Shared>, mut request: Request) {
    let mut body = String::new();
    request.as_reader().read_to_string(&mut body).unwrap();
    let answer = answer(shared, &request, &body).unwrap_or_else(|violation| {
        shared.lock().violations.push(violation.clone());
        Some(refusal(400, &violation))
    });
    // Written by hand, to have the client hang up: a connection that stays open can keep another from being served.
    let reply = answer.map_or("\0\r\n\r\n".to_owned(), |(code, body)| {
        let body = body.to_string();
        format!("HTTP/1.1 {code} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    });
    let mut writer = request.into_writer();
    _ = writer.write_all(reply.as_bytes()).and_then(|()| writer.flush());
}

/// `None` if the reply is lost.
fn answer(shared: &Arc<Shared>, request: &Request, body: &str) -> Result<Option<Answer>, String> {
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    if path == "/token" {
        let mut state = shared.lock();
        state.calls.push("token".to_owned());
        if body.contains("refresh_token=revoked") {
            return Ok(Some((
                400,
                json!({ "error": "invalid_grant", "error_description": "Token has been revoked." }),
            )));
        }
        return Ok(Some((200, json!({ "access_token": state.token, "expires_in": 3600 }))));
    }
    let query: Vec<(String, String)> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let body: Value =
        if body.is_empty() { Value::Null } else { serde_json::from_str(body).map_err(|error| error.to_string())? };
    let method = rules::method(request.method().as_str(), path, &query, &body)?;
    let method = if path.starts_with("/v2/") { "logs" } else { &method };
    if method == "create" {
        rules::job(&body)?;
    }

    let mut state = shared.lock();
    let quota_project = request.headers().iter().find(|header| header.field.equiv("x-goog-user-project"));
    state.quota_projects.push(quota_project.map(|header| header.value.to_string()).unwrap_or_default());
    let next = state.faults.iter().position(|(wanted, _)| *wanted == method);
    let fault = next.map_or(Fault::None, |position| state.faults.remove(position).1);
    if fault == Fault::TokenExpires {
        state.token.push('2');
    }
    let given = request
        .headers()
        .iter()
        .find(|header| header.field.equiv("Authorization"))
        .map_or("", |header| header.value.as_str());
    if given != format!("Bearer {}", state.token) {
        return Ok(Some(refusal(401, &format!("Request had invalid authentication credentials: {given}"))));
    }
    state.calls.push(method.to_owned());
    let parameter = |name: &str| query.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value.as_str());
    let parts: Vec<&str> = path.trim_end_matches(":cancel").split('/').collect();
    let answer = match (fault, method) {
        (Fault::Refused(code, message), _) => refusal(code, message),
        (Fault::EmptyPage, _) => {
            let token = body["pageToken"].as_str().unwrap_or(parameter("pageToken"));
            (200, json!({ "nextPageToken": if token.is_empty() { "0" } else { token } }))
        }
        (Fault::Delayed, _) => {
            state.delayed = Some(body);
            return Ok(None);
        }
        (_, "logs") => state.entries(&body)?,
        _ if parts[3] != PROJECT => refusal(403, "Permission denied on resource project."),
        (_, "create") => {
            state.delayed.take().into_iter().for_each(|earlier| _ = state.create(shared, parts[5], earlier));
            state.create(shared, parts[5], body)
        }
        (_, "list") => state.list(parts[5], parameter("filter"), parameter("readMask"), parameter("pageToken"))?,
        _ => state.act(method, parts[7]),
    };
    Ok((fault != Fault::ReplyLost).then_some(answer))
}

fn page(key: &str, items: Vec<Value>, size: usize, token: &str) -> Answer {
    let (first, mut page) = (token.parse().unwrap_or(0), json!({}));
    if items.len() > first + size {
        page["nextPageToken"] = (first + size).to_string().into();
    }
    if items.len() > first {
        page[key] = items.into_iter().skip(first).take(size).collect();
    }
    (200, page)
}

impl State {
    fn create(&mut self, shared: &Arc<Shared>, region: &str, mut resource: Value) -> Answer {
        let id = (7_000_000_000_000_000_000 + self.jobs.len()).to_string();
        resource["name"] = format!("projects/123456789/locations/{region}/customJobs/{id}").into();
        (resource["state"], resource["createTime"]) = ("JOB_STATE_QUEUED".into(), now().into());
        if resource["jobSpec"]["enableWebAccess"] == true {
            resource["webAccessUris"] = json!({ "workerpool0-0": format!("{id}.example.com") });
        }
        self.jobs.push(Job { id: id.clone(), resource: resource.clone(), order: None, starts: 0, is_deleted: false });
        let shared = shared.clone();
        self.threads.push(std::thread::spawn(move || Machine { shared: &shared, id: &id }.work()));
        (200, resource)
    }

    fn list(&self, region: &str, filter: &str, mask: &str, token: &str) -> Result<Answer, String> {
        let filter = Filter::parse(filter)?;
        let jobs = self.jobs.iter().rev().filter(|job| !job.is_deleted).map(|job| &job.resource);
        let jobs =
            jobs.filter(|job| job["name"].as_str().unwrap().contains(&format!("/{region}/")) && filter.holds(job));
        let masked = |job: &Value| {
            let fields = job.as_object().unwrap().clone().into_iter();
            fields.filter(|(key, _)| mask.is_empty() || mask.split(',').any(|field| field == key)).collect()
        };
        Ok(page("customJobs", jobs.map(masked).collect(), JOBS_ON_A_PAGE, token))
    }

    fn act(&mut self, method: &str, id: &str) -> Answer {
        let Some(job) = self.jobs.iter_mut().find(|job| job.id == id && !job.is_deleted) else {
            return refusal(404, "The CustomJob does not exist.");
        };
        match (method, job.resource.get("endTime").is_some()) {
            ("cancel", false) => {
                (job.order, job.resource["state"]) = (Some(Order::Cancel), "JOB_STATE_CANCELLING".into())
            }
            ("delete", true) => job.is_deleted = true,
            ("get", _) => return (200, job.resource.clone()),
            _ => return refusal(400, "The CustomJob is not in a state that allows this."),
        }
        (200, json!({}))
    }

    fn entries(&self, request: &Value) -> Result<Answer, String> {
        let text = request["filter"].as_str().unwrap_or("");
        if request["resourceNames"] != json!([format!("projects/{PROJECT}")]) || !text.contains(" timestamp>=") {
            return Err(format!("this would search other logs, or all of time: {request}"));
        }
        let filter = Filter::parse(text)?;
        let mut entries: Vec<Value> = self.entries.iter().filter(|entry| filter.holds(entry)).cloned().collect();
        entries.sort_by_key(|entry| entry["timestamp"].to_string());
        Ok(page("entries", entries, ENTRIES_ON_A_PAGE, request["pageToken"].as_str().unwrap_or("")))
    }

    /// Lines come as text or as a message, with or without their newline, and long ones in two pieces, the second first.
    pub(super) fn log(&mut self, job: &str, line: &str) {
        let (number, time) = (self.entries.len() + self.late_entries.len(), now());
        let (head, tail) = line.split_at(line.floor_char_boundary(1000));
        let pieces = if tail.is_empty() { vec![(0, head)] } else { vec![(1, tail), (0, head)] };
        for (index, text) in pieces {
            let mut entry = json!({
                "insertId": format!("{:x}.{index}", number.reverse_bits()),
                "timestamp": time,
                "receiveTimestamp": time,
                "resource": { "type": "ml_job", "labels": { "job_id": job, "task_name": "workerpool0-0" } },
            });
            match number % 2 {
                0 if tail.is_empty() => entry["jsonPayload"] = json!({ "message": format!("{text}\n") }),
                _ => entry["textPayload"] = text.into(),
            }
            if !tail.is_empty() {
                entry["split"] = json!({ "uid": number.to_string(), "index": index, "totalSplits": 2 });
            }
            let is_late = self.late_lines.is_some_and(|part| line.contains(part));
            if is_late { &mut self.late_entries } else { &mut self.entries }.push(entry);
        }
    }
}
