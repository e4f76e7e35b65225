//! The table of settings in docs/targets/README.md, against what `sweep plan` says.

use crate::support::{REPOSITORY, Sandbox, assert_contains};

/// Each row of the table, which is named as `plan` names it, and a line that uses it.
const SETTINGS: [(&str, &str); 19] = [
    ("`image`", ""),
    ("the limits in [resources]", "resources.memory = '4G'"),
    ("several `nodes` or `slices`", "resources = { gpu = 1, nodes = 2 }"),
    ("`pvc` mounts", "mounts = [{ pvc = 'data', path = '/data' }]"),
    ("`host_path` mounts", "mounts = [{ host_path = '/data', path = '/data' }]"),
    ("[labels]", "labels.team = 'a'"),
    ("[annotations]", "annotations.team = 'a'"),
    ("[build]", "[build]"),
    ("[container]", "container.keep_entrypoint = true"),
    ("[identity]", "identity.user = 'ada'"),
    ("a cluster's [secrets]", "secrets.A.secret = 'a'"),
    ("[secrets] from this machine", "secrets.A.env = 'A'"),
    ("[steer]", "max_failures = 3\nsteer.job = true\nsteer.image = 'registry.example/sweep:1'"),
    ("[kubernetes]", "kubernetes.priority = 'high'"),
    ("[jobset]", "jobset.output_path = 'gs://bucket/a'"),
    ("[runai]", "runai.project = 'a'"),
    ("[slurm]", "slurm.partition = 'gpu'"),
    ("[vertex]", "vertex.region = 'us-central1'"),
    ("[docker]", "docker.engine = 'podman'"),
];

fn verdict(target: &str, name: &str, line: &str) -> &'static str {
    let runtime = if target == "slurm" { "slurm.container = 'apptainer'" } else { "" };
    let sandbox = Sandbox::with(&format!("command = 'train'\nimage = 'registry.example/a:1'\n{runtime}\n{line}"));
    let output = sandbox.write("Dockerfile", "").sweep(&["plan", "sweep.toml", "--target", target]);
    if output.code != 0 {
        assert_contains(&output.stderr, &format!("the {target} target cannot honour {name}"));
        return "error";
    }
    let is_notice = |line: &str| line.contains(&format!("the {target} target does not use")) && line.contains(name);
    if output.stderr.lines().any(is_notice) { "notice" } else { "used" }
}

#[test]
fn each_cell_is_what_plan_says() {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/targets/README.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| setting |")).take_while(|line| !line.is_empty());
    let rows: Vec<Vec<&str>> = table.map(|line| line.trim_matches(['|', ' ']).split(" | ").collect()).collect();
    let targets: Vec<&str> = rows[0][1..].iter().map(|target| target.trim_matches('`')).collect();

    let refusal = Sandbox::new().sweep(&["plan", "--target", "?"]).exits(2).stderr;
    let offered = refusal.split_once("possible values: ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(offered.split(", ").filter(|target| !targets.contains(target)).collect::<Vec<_>>(), [""; 0]);

    let found = SETTINGS.map(|(name, line)| {
        [name].into_iter().chain(targets.iter().map(|target| verdict(target, name, line))).collect::<Vec<_>>()
    });
    assert_eq!(rows.len() - 2, found.len());
    rows[2..].iter().zip(&found).for_each(|(written, found)| assert_eq!(written, found));
}
