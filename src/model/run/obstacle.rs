//! What can keep a container's runs from starting, as the runner's `sweep_give_up` names it.

/// Each entry has the word that a record uses, the reason, and its remedy.
const OBSTACLES: &[(&str, &str, &str)] = &[
    ("no-git", "the image has no git", "add git to the image, or set `code.from = \"snapshot\"`"),
    (
        "no-checkout",
        "the repository or one of its submodules could not be fetched",
        "the log has git's own words; check `code.url` and `code.credential`",
    ),
    ("no-commit", "the remote does not have the launch's commit", "push it again, and `sweep retry`"),
    (
        "no-downloader",
        "the image has no curl, wget or python3 to fetch the code snapshot with",
        "add one to the image, or make the snapshot small enough to travel with the launch",
    ),
    (
        "no-cache",
        "the cache with the code snapshot could not be read",
        "check that containers reach `code.cache.url`, and may read it without a login",
    ),
    (
        "no-snapshot",
        "the cache no longer has the code snapshot",
        "`sweep retry` in the unchanged project sends it again, and `sweep apply` sends the files as they are now",
    ),
    (
        "no-unpack",
        "the code snapshot could not be unpacked",
        "the log says why; it takes sha256sum, gzip and tar in the image, and room on the node's disk",
    ),
    ("no-workdir", "the code has no folder `code.workdir`", "check that the folder is committed"),
    ("bad-snapshot", "the code snapshot does not match its checksum", "`sweep apply` sends it again"),
    (
        "no-awk",
        "the image has no awk to read metrics from files with",
        "add awk, and one of stdbuf and busybox, to the image",
    ),
    (
        "no-python",
        "the image has no python3 to read TensorBoard's or W&B's files with",
        "put python3 on the PATH, in the image or in `setup`",
    ),
    (
        "few-devices",
        "the container has fewer GPUs than its runs need",
        "the log lists them; time-sliced replicas of one card are one device, so ask for one and use `node_fraction`",
    ),
    (
        "folder-in-use",
        "another launch has the same run under way in its folder",
        "the log names that launch; wait for it, or set another `output`",
    ),
    (
        "no-folder",
        "its folder could not be made, or another launch's could not be moved aside",
        "the log says why; check that `output` has room, and that this user may write there",
    ),
    (
        "restarts",
        "its workers were evicted too often",
        "if the runs fill their nodes, raise `resources.memory` or `disk`; else raise `kubernetes.max_restarts`",
    ),
    (
        "no-home",
        "the home or the links of [identity] could not be made",
        "check `uid` and `gid` against the volume's owner",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub reason: &'static str,
    pub remedy: &'static str,
}

impl Obstacle {
    pub fn from_word(word: &str) -> Option<Self> {
        OBSTACLES.iter().find(|(known, ..)| *known == word).map(|&(_, reason, remedy)| Self { reason, remedy })
    }
}
