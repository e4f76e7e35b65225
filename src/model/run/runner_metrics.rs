//! The values of metrics that the runner found, as they stand in its records and in the ledger.

use serde::{Deserialize, Serialize};

/// What is kept of all the values that one attempt gave a metric. `min` and `max` are NaN only if every value was.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Summary {
    pub last: f64,
    pub min: f64,
    pub max: f64,
}

impl Summary {
    pub fn of(value: f64) -> Self {
        Self { last: value, min: value, max: value }
    }

    pub fn then(self, later: Self) -> Self {
        Self { last: later.last, min: self.min.min(later.min), max: self.max.max(later.max) }
    }

    /// Parses `LAST,MIN,MAX`, or one number for all three.
    fn parse(text: &str) -> Option<Self> {
        match text.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<f64>>>()?[..] {
            [only] => Some(Self::of(only)),
            [last, min, max] => Some(Self { last, min, max }),
            _ => None,
        }
    }
}

impl From<Summary> for String {
    fn from(Summary { last, min, max }: Summary) -> Self {
        format!("{last:?},{min:?},{max:?}")
    }
}

impl TryFrom<String> for Summary {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a summary")
    }
}

/// One field for each metric that the runner looked for, as in `loss=0.2,0.1,0.9 val%2Facc=`. A field is empty if the
/// runner found no value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunnerMetrics(pub String);

impl RunnerMetrics {
    pub fn field_name(metric: &str) -> String {
        form_urlencoded::byte_serialize(metric.as_bytes()).collect()
    }

    /// Returns `None` if this says nothing of the metric, and `Some(None)` if the run gave it no value.
    pub fn get(&self, metric: &str) -> Option<Option<Summary>> {
        let name = Self::field_name(metric);
        match self.0.split(' ').find_map(|field| field.strip_prefix(&name)?.strip_prefix('='))? {
            "" => Some(None),
            values => Summary::parse(values).map(Some),
        }
    }

    /// Keeps whichever of two records of one attempt has more metrics. Where room is short, the runner leaves out the
    /// last fields.
    pub fn or_fuller(self, other: &Self) -> Self {
        let fields = |from_runner: &Self| from_runner.0.split_whitespace().count();
        if fields(other) > fields(&self) { other.clone() } else { self }
    }
}
