//! What can keep a container's runs from starting, as the runner's `sweep_give_up` names it.

/// The word in a record, the reason, and its remedy.
const OBSTACLES: [(&str, &str, &str); 3] = [
    ("no-workdir", "the code has no folder `code.workdir`", "check that the folder is committed"),
    ("bad-snapshot", "the code snapshot does not match its checksum", "`sweep apply` sends it again"),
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
