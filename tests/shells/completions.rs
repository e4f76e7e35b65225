//! The completion scripts, in the shells that they are for.

use std::path::Path;

use crate::support::{Sandbox, assert_contains};

/// What Tab offers after `sweep status br`, `sweep sta` and `sweep results sw`.
fn offered(shell: &str, script: &str) -> String {
    let folder = Path::new(env!("CARGO_BIN_EXE_sweep")).parent().unwrap();
    let sandbox = Sandbox::with("command = 'true'\ntarget = 'local'")
        .env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    for id in ["brave-otter", "calm-heron", "brisk-newt"] {
        sandbox.sweep(&["apply", "sweep.toml", "--launch-id", id, "--wait", "--rerun", "all"]).success();
    }
    sandbox.sweep(&["delete", "brisk-newt"]).success();
    let output = sandbox.finish(sandbox.program(shell).args(["-c", script]).spawn().unwrap()).success().stdout;
    ["brave-otter", "status", "sweep.toml"].iter().for_each(|word| assert_contains(&output, word));
    assert!(!output.contains("brisk") && !output.contains("calm"), "{output}");
    output
}

#[test]
fn bash_completes_commands_launch_ids_and_files() {
    let script = r#"eval "$(sweep completions bash)"
        function=$(complete -p sweep | sed 's/.*-F \([^ ]*\).*/\1/')
        tab() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_TYPE=9; $function sweep "${!#}"; echo "${COMPREPLY[@]}"; }
        tab sweep status br; tab sweep sta; tab sweep results sw"#;
    assert_eq!(offered("bash", script), "brave-otter\nstatus\nsweep.toml\n");
}

#[test]
#[ignore = "needs fish"]
fn fish_completes_commands_launch_ids_and_files() {
    let script = "sweep completions fish | source
        for line in 'status br' sta 'results sw'; complete -C \"sweep $line\"; end";
    assert_contains(&offered("fish", script), "brave-otter\tsweep\n");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_completes_commands_launch_ids_and_files() {
    // zsh completes only in its line editor, so this types into one.
    let script = r#"zmodload zsh/zpty; zpty editor zsh -f -i
        await() { zpty -r -m editor seen "*$1*" && print -r -- "$seen" }
        zpty -w editor 'bindkey -e; autoload compinit; compinit -u; source <(sweep completions zsh); echo RE""ADY'
        await READY >/dev/null
        for line in 'status br' sta 'results sw'; do
            zpty -w editor "sweep $line"$'\t\C-a''echo TY""PED '
            await 'TYPED*'$'\n' | grep -a TYPED
        done"#;
    assert_contains(&offered("zsh", script), "sweep status brave-otter");
}
