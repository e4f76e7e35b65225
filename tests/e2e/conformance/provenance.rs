//! What every target must tell of a launch afterwards: its sweep file, its note and its code.

use serde_json::json;

use super::Site;
use crate::scripted::ID;
use crate::support::{assert_contains, column};

const NOTE: &str = "$(HOME) $$ it's \"so\", {{ a }} #: é";

pub fn a_launch_shows_its_file_its_note_and_its_code(site: &dyn Site, _: &str) {
    let sandbox = site.sandbox();
    sandbox.write("lib/mine.sh", "exit 0\n").write("base.yaml", "dropout: null");
    let code = "code = { from = 'snapshot', private = true }";
    sandbox.write(
        "sweep.toml",
        format!("name = 't'\ncommand = 'sh lib/mine.sh'\nbase = 'base.yaml'\nargs = 'none'\n{code}"),
    );
    let ids = column(&sandbox.plan(&[])["runs"], "id");
    sandbox.sweep(&["apply", "sweep.toml", "--wait", "--launch-id", ID, "--note", NOTE]).success();
    sandbox.write("lib/mine.sh", "exit 1\n");

    let check = |folder: &str, source: &str| {
        let shown = sandbox.sweep(&["show", ID]).success().stdout;
        assert_contains(&shown, &format!("# note:    {NOTE}\n"));
        sandbox.sweep(&["show", ID, "--code", folder]).success().says(source);
        assert_eq!(sandbox.read(&format!("{folder}/lib/mine.sh")), "exit 0\n");
        let again = format!("{folder}/again.toml");
        let plan = sandbox.write(&again, shown).sweep(&["plan", &again, "-o", "json"]).success().json();
        assert_eq!(column(&plan["runs"], "id"), ids);
        let changed = sandbox.sweep(&["show", ID, "--diff", "-o", "json"]).success().json();
        assert_eq!([&changed["settings"], &changed["runs"]["in_both"]], [&json!([]), &json!(1)]);
        assert_eq!(changed["code"]["files"][0]["patch"], "@@ -1 +1 @@\n-exit 0\n+exit 1\n");
    };

    // With an empty ledger, all of it comes from the target.
    let (ledger, aside) = (sandbox.path("../state/ledger.sqlite"), sandbox.path("../ledger.sqlite"));
    std::fs::rename(&ledger, &aside).unwrap();
    check("../from-the-target", "has the snapshot");
    assert_eq!(sandbox.sweep(&["list", "-o", "json"]).success().json()[0]["note"], NOTE);

    std::fs::rename(&aside, &ledger).unwrap();
    sandbox.sweep(&["delete", ID]).success();
    assert_eq!(site.belongings(), [""; 0]);
    check("../from-the-ledger", "from the ledger");
}
