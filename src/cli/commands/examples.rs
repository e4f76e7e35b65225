//! The examples that end each command's `--help`.

const START: &str = "Start with `sweep init`, then: plan, apply --dry-run, apply, status, results, delete.";

fn of(command: &str) -> &'static [&'static str] {
    match command {
        "plan" => &["sweeps/lr.toml", "--set base.steps=10 --only 'seed == 0'"],
        "apply" => &["sweeps/lr.toml --target local --follow", "--dry-run", "--rerun stale --wait"],
        "list" => &["--all -n vision"],
        "status" => &["brave-otter", "last -o json"],
        "show" => &[
            "brave-otter > again.toml",
            "brave-otter --code /tmp/then",
            "last --diff",
            "brave-otter --diff calm-heron",
        ],
        "logs" => &["brave-otter lr-003", "last -f"],
        "wait" => &["brave-otter --timeout 2h"],
        "steer" => &["brave-otter", "brave-otter --context prod -n vision"],
        "retry" => &["brave-otter", "brave-otter 3 --set resources.memory=40G"],
        "cancel" => &["brave-otter", "brave-otter lr-003", "brave-otter lr-003 --prune"],
        "delete" => &["brave-otter calm-heron"],
        "results" => &["brave-otter --top 5", "sweeps/lr.toml --mean-over seed", "last --best > best.toml"],
        "report" => &["last --out report.html"],
        "cp" => {
            &["brave-otter --to runs", "sweeps/lr.toml --best --include '*.ckpt' --to best", "last lr-003 --to runs"]
        }
        "run" => &["--image me/train:2 --gpu 1 --code snapshot -- python3 train.py --steps 10"],
        "shell" => &["--image me/train:2 --gpu 1 --port 8888", "brave-otter"],
        "init" => &["sweeps/first.toml"],
        "import" => &["wandb-sweep.yaml > sweep.toml", "-- python train.py -m lr=0.1,0.01"],
        "doctor" => &["sweeps/lr.toml", "--context prod -n vision"],
        "completions" => &[
            "bash  # in ~/.bashrc: eval \"$(sweep completions bash)\"",
            "zsh   # in ~/.zshrc: source <(sweep completions zsh)",
            "fish | source  # in ~/.config/fish/config.fish",
        ],
        "schema" => &["> sweep.schema.json"],
        _ => &[],
    }
}

pub fn add(cli: clap::Command) -> clap::Command {
    cli.after_help(START).mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let lines: String = of(&name).iter().map(|example| format!("\n  sweep {name} {example}")).collect();
        command.after_help(format!("Examples:{lines}"))
    })
}
