//! The labels and variables by which a launch is found and read again. They are a stored format.

use sha2::{Digest, Sha256};

use crate::model::value::hex;
use crate::model::value::text::slug;
use crate::planner::spec::vertex::LabelValue;

pub const MANAGED_LABEL: (&str, &str) = ("managed-by", "sweep");
pub const LAUNCH_LABEL: &str = "launch-id";
pub const SWEEP_LABEL: &str = "sweep-name";
pub const USER_LABEL: &str = "sweep-user";
/// Its value is `BATCH-CONTAINER`, as two numbers. The service lets names repeat, so only this tells that a container
/// has its job.
pub const CONTAINER_LABEL: &str = "sweep-container";
/// Marks what one call made, so that the call can roll back just that.
pub const CALL_LABEL: &str = "sweep-call";
pub const OWN_LABELS: [&str; 6] = [MANAGED_LABEL.0, LAUNCH_LABEL, SWEEP_LABEL, USER_LABEL, CONTAINER_LABEL, CALL_LABEL];

/// Jobs have no annotations, so these are variables. Each is cut into `NAME_0`, `NAME_1` and so on.
pub const HEADER: &str = "SWEEP_JOB_LAUNCH";
pub const MEMBERS: &str = "SWEEP_JOB_RUNS";
pub const RECIPE: &str = "SWEEP_JOB_RECIPE";
pub const CODE: &str = "SWEEP_JOB_CODE";

pub fn piece(name: &str, number: usize) -> String {
    format!("{name}_{number}")
}

/// Returns the text itself if a label can hold it. Otherwise it is shortened, and a hash keeps apart names that would
/// then be equal.
pub fn label_value(text: &str) -> String {
    if text.is_ascii() && !text.is_empty() && LabelValue::new(text).is_ok() {
        return text.to_owned();
    }
    format!("{:.56}-{}", slug(text), hex(&Sha256::digest(text)[..3]))
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn any_name_gives_a_valid_label(name in "\\PC{0,120}") {
            proptest::prop_assert!(super::LabelValue::new(&super::label_value(&name)).is_ok());
        }
    }
}
