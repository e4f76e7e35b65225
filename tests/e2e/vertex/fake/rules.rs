//! What Google would refuse: by its own discovery documents, and by the rules that those leave to prose.

use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Those of Vertex AI and of Cloud Logging, as the package google-api-python-client ships them.
static DOCUMENTS: LazyLock<[Value; 2]> = LazyLock::new(|| {
    let python = std::env::var("SWEEP_TEST_GOOGLE_PYTHON").expect("tests/end-to-end sets SWEEP_TEST_GOOGLE_PYTHON");
    let script = "import googleapiclient; print(googleapiclient.__path__[0], end='')";
    let folder = String::from_utf8(Command::new(python).args(["-c", script]).output().unwrap().stdout).unwrap();
    ["aiplatform.v1", "logging.v2"].map(|name| {
        serde_json::from_slice(&std::fs::read(format!("{folder}/discovery_cache/documents/{name}.json")).unwrap())
            .unwrap()
    })
});

macro_rules! require {
    ($holds:expr, $($why:tt)*) => {
        match $holds {
            true => {}
            false => return Err(format!($($why)*)),
        }
    };
}

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(&format!("^(?:{pattern})$")).unwrap().is_match(text)
}

/// The name of the method that a request calls, such as `create`.
pub fn method(verb: &str, path: &str, query: &[(String, String)], body: &Value) -> Result<String, String> {
    let (document, methods) = match path.starts_with("/v2/") {
        true => (&DOCUMENTS[1], "/resources/entries/methods"),
        false => (&DOCUMENTS[0], "/resources/projects/resources/locations/resources/customJobs/methods"),
    };
    let fits = |method: &Value| {
        let (wanted, given) = (method["flatPath"].as_str().unwrap().split('/'), path[1..].split('/'));
        let is_same = |(wanted, given): (&str, &str)| {
            wanted.split_once('}').map_or(wanted == given, |(_, end)| given.ends_with(end))
        };
        method["httpMethod"] == verb
            && wanted.clone().count() == given.clone().count()
            && wanted.zip(given).all(is_same)
    };
    let mut methods = document.pointer(methods).unwrap().as_object().unwrap().iter();
    let (name, method) = methods.find(|(_, method)| fits(method)).ok_or(format!("there is no {verb} {path}"))?;
    for (key, value) in query {
        require!(method["parameters"][key]["location"] == "query", "{name} has no parameter {key}");
        let fields = &document["schemas"]["GoogleCloudAiplatformV1CustomJob"]["properties"];
        require!(key != "readMask" || value.split(',').all(|field| fields[field].is_object()), "bad mask {value}");
    }
    match method.get("request") {
        Some(schema) => conforms(document, schema, body, name)?,
        None => require!(body.is_null(), "{name} takes no body"),
    }
    Ok(name.clone())
}

fn conforms(document: &Value, schema: &Value, value: &Value, at: &str) -> Result<(), String> {
    require!(schema["readOnly"] != true, "{at} is output only");
    if let Some(name) = schema["$ref"].as_str() {
        return conforms(document, &document["schemas"][name], value, at);
    }
    match (schema["type"].as_str().unwrap(), value) {
        ("object", Value::Object(entries)) => {
            for (key, field) in schema["properties"].as_object().into_iter().flatten() {
                let is_required = field["description"].as_str().is_some_and(|text| text.starts_with("Required."));
                require!(!is_required || entries.get(key).is_some_and(|value| value != ""), "{at}.{key} is required");
            }
            for (key, value) in entries {
                let field = schema["properties"].get(key).or(schema.get("additionalProperties"));
                conforms(document, field.ok_or(format!("{at} has no field {key}"))?, value, &format!("{at}.{key}"))?;
            }
        }
        ("array", Value::Array(items)) => {
            items.iter().try_for_each(|item| conforms(document, &schema["items"], item, at))?
        }
        ("string", Value::String(text)) => {
            require!(schema["enum"].as_array().is_none_or(|words| words.contains(value)), "{at} cannot be {text}");
            require!(schema["format"] != "int64" || text.parse::<i64>().is_ok(), "{at} is no int64");
            require!(schema["format"] != "google-duration" || matches(r"\d+(\.\d+)?s", text), "{at} is no duration");
        }
        ("integer", Value::Number(number)) => require!(number.to_string().parse::<i32>().is_ok(), "{at} is no int32"),
        ("boolean", Value::Bool(_)) => {}
        (kind, _) => return Err(format!("{at} must be of the type {kind}")),
    }
    Ok(())
}

/// Patterns for `MACHINE ACCELERATOR COUNT`, from Google's page on compute resources for custom training.
const MACHINES: [&str; 7] = [
    "(n1-(standard|highmem)-(4|8|16|32|64|96)|e2-standard-(4|8|16|32))  0",
    "n1-(standard|highmem)-((4|8|16) NVIDIA_TESLA_T4 [124]|32 NVIDIA_TESLA_T4 [24]|(64|96) NVIDIA_TESLA_T4 4)",
    "g2-standard-((4|8|12|16|32) NVIDIA_L4 1|24 NVIDIA_L4 2|48 NVIDIA_L4 4|96 NVIDIA_L4 8)",
    "a2-highgpu-Ng NVIDIA_TESLA_A100 [1248]",
    "a2-ultragpu-Ng NVIDIA_A100_80GB [1248]",
    "a3-highgpu-Ng NVIDIA_H100_80GB [1248]",
    "a3-megagpu-8g NVIDIA_H100_MEGA_80GB 8",
];

/// All that is asked of a new job.
pub fn job(job: &Value) -> Result<(), String> {
    method("POST", "/v1/projects/p/locations/l/customJobs", &[], job)?;
    require!(job["displayName"].as_str().unwrap().chars().count() <= 128, "the display name is too long");
    let labels = job["labels"].as_object().cloned().unwrap_or_default();
    require!(labels.len() <= 64, "too many labels");
    for (key, value) in &labels {
        let label = format!("{key}={}", value.as_str().unwrap());
        require!(matches("[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", &label), "bad label {label}");
    }
    let pool = &job["jobSpec"]["workerPoolSpecs"][0];
    require!(pool["replicaCount"] == "1", "the first pool has one replica");
    require!(pool["nfsMounts"].is_null() || job["jobSpec"]["network"].is_string(), "NFS needs a network");
    let (text, count) = (
        |key| pool["machineSpec"][key].as_str().unwrap_or(""),
        pool["machineSpec"]["acceleratorCount"].as_u64().unwrap_or(0),
    );
    let machine = format!("{} {} {count}", text("machineType"), text("acceleratorType"));
    require!(
        matches(&MACHINES.join("|").replace("Ng", &format!("{count}g")), &machine),
        "there is no machine {machine}"
    );
    require!(pool["containerSpec"].is_object(), "there is no container");
    let variables = pool["containerSpec"]["env"].as_array().cloned().unwrap_or_default();
    require!(variables.len() <= 100, "too many variables");
    let names: Vec<&str> = variables.iter().map(|variable| variable["name"].as_str().unwrap()).collect();
    require!(matches("([A-Za-z_][A-Za-z0-9_]*( |$))*", &names.join(" ")), "bad names among {names:?}");
    Ok(())
}
