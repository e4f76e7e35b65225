//! The values of the secrets that come from this machine.

/// Variables and their values. It has no `Debug`, so that it cannot be printed or logged by accident.
#[derive(Default)]
pub struct SecretValues(Vec<(String, String)>);

impl SecretValues {
    pub fn new(values: Vec<(String, String)>) -> Self {
        Self(values)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
