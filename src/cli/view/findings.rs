//! What `sweep doctor` has found, for reading and as JSON.

use serde_json::{Value, json};

use crate::cli::ui::Table;
use crate::targets::finding::Finding;

pub fn table(findings: &[Finding]) -> String {
    let mut table = Table::new(["CHECK", "RESULT", "DETAIL"]);
    for Finding { subject, severity, detail, remedies } in findings {
        table.row([subject, severity.word(), detail]);
        remedies.iter().for_each(|remedy| table.row(["", "", &format!("→ {remedy}")]));
    }
    table.render(usize::MAX)
}

pub fn json(findings: &[Finding]) -> Value {
    let finding = |finding: &Finding| {
        json!({
            "check": finding.subject,
            "result": finding.severity.word(),
            "detail": finding.detail,
            "remedies": finding.remedies,
        })
    };
    findings.iter().map(finding).collect()
}
