//! What a run's id is made of. The literal ids must hold in every release.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::minimal::sweep;
use crate::support::{Sandbox, column};

#[track_caller]
fn ids(text: &str, args: &[&str]) -> Value {
    column(&sweep(text).plan(args)["runs"], "id")
}

const EVERY_TYPE: &str = "name = 'lr'\nbase = { s = 'é', B = [true, false, -2], t = { x = 0.5 } }\nderived.n = 'none'";

#[test]
fn ids_never_change() {
    assert_eq!(ids(EVERY_TYPE, &[]), json!(["f2847074954c"]));
    assert_eq!(
        ids("grid.x = [1, 1.0, '1', -0.0, nan, [], {}]", &[]),
        json!([
            "69eb7dec07d4",
            "814b76241b54",
            "3717279ec074",
            "3e26f7cbddc4",
            "2d916b67c7b5",
            "456efc3639c0",
            "9e8351a26fcd"
        ])
    );
    assert_eq!(ids("base = { l = [1, 2], log.dir = 'x' }\nignore = ['l.0', 'log.*']", &[]), json!(["2d440b9c8dca"]));
}

#[test]
fn an_id_follows_from_the_documented_bytes() {
    let bytes: [&[u8]; 8] = [
        b"sweep run 1\n",
        b"s\0\0\0\x02lr",
        b"[s\0\0\0\x05train]",
        b"{s\0\0\0\x01B[tfi\xff\xff\xff\xff\xff\xff\xff\xfe]",
        b"s\0\0\0\x01nn",
        b"s\0\0\0\x01ss\0\0\0\x02\xc3\xa9",
        b"s\0\0\0\x01t{s\0\0\0\x01xd\x3f\xe0\0\0\0\0\0\0}",
        b"}",
    ];
    let id: String = Sha256::digest(bytes.concat())[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(ids(EVERY_TYPE, &[]), json!([id]));
}

#[test]
fn only_the_name_the_command_and_the_config_count() {
    let plain = "base = { a = 1, m.b = 2 }";
    let id = ids(plain, &[]);
    assert_eq!(ids("grid.'m.b' = [2]\nderived.a = '1'", &[]), id);
    assert_eq!(ids("base = { m.b = 2, a = 1, log.dir = 'x', workers = 4 }\nignore = ['log.*', 'workers']", &[]), id);
    assert_eq!(ids("base.m.b = 2\ngrid.a = [0, 1]", &[])[1], id[0]);
    for setting in
        ["image=j", "env.A=1", "setup=date", "args=flags", "node_fraction=0.5", "resources.gpu=1", "command=train"]
    {
        assert_eq!(ids(plain, &["--set", setting]), id, "{setting}");
    }
    for setting in ["name=2", "command=train2", "base.a=1.0", "base.c=[]"] {
        assert_ne!(ids(plain, &["--set", setting]), id, "{setting}");
    }
}

#[test]
fn a_command_counts_as_written() {
    let file = "command = ['t', '{{ user }}']\nimage = 'i'";
    let [ada, bob] = ["ada", "bob"].map(|user| Sandbox::with(file).env("USER", user).plan(&[])["runs"][0].take());
    assert_eq!((&ada["argv"][1], &bob["argv"][1], &ada["id"]), (&json!("ada"), &json!("bob"), &bob["id"]));
}

#[test]
fn a_key_made_from_the_run_is_filled_in_last() {
    let run = sweep("base.a = 1\nderived.tag = \"run.name ~ '/' ~ run.id\"\nderived.file = \"tag ~ '.pt'\"").plan(&[])
        ["runs"][0]
        .take();
    assert_eq!(run["id"], ids("base.a = 1", &[])[0]);
    assert_eq!(run["config"]["file"], format!("sweep-000/{}.pt", run["id"].as_str().unwrap()));
    crate::minimal::refuses("derived.tag = 'run.index'\nwhere = 'tag > 0'", "`tag` has no value yet");
}

#[test]
fn only_keeps_names_and_ids() {
    let sandbox = sweep("grid.a = [5, 6, 7]");
    let (all, some) = (
        sandbox.plan(&[])["runs"].take(),
        sandbox.plan(&["--only", "a > 5", "--only", "run.index < 2"])["runs"].take(),
    );
    assert_eq!((column(&some, "name"), column(&some, "id")), (json!(["sweep-001"]), json!([all[1]["id"]])));
}

#[test]
fn what_a_late_key_is_made_from_still_counts() {
    let text = "resources.gpu = 2\ngrid.lr = [1, 3]\nderived.lr = 'lr * run.gpu_count'";
    assert_eq!(crate::minimal::values(text, "lr"), json!([2, 6]));
    assert_eq!(ids(text, &[]), ids("grid.lr = [1, 3]", &[]));
    assert_eq!(ids("base.out = 'unused'\nderived.out = 'run.dir'", &[]), ids("", &[]));
}
