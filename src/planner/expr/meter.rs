//! The filters that `instrument` puts into expressions. They charge steps for the size of values.
//!
//! The template engine counts only a list's own slots. But a list can hold one long text many times at no cost, and
//! printing or comparing it then takes time and memory for each.

use std::cell::Cell;

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::convert::{MAX_VALUES, too_large};
use super::progression::Progression;

const VALUES_PER_STEP: usize = 8;
/// Deeper than any config, and shallow enough for the stack.
const MAX_DEPTH: usize = 100;

thread_local! {
    /// The engine does not tell how many steps an expression took, so the filters note it here.
    static STEPS: Cell<u64> = const { Cell::new(0) };
}

/// Returns the steps that this thread's last evaluation had taken at its last filter, and forgets them.
pub fn take_steps() -> u64 {
    STEPS.take()
}

pub fn add_meter(environment: &mut Environment<'_>) {
    environment.add_filter("weighed", weighed);
    environment.add_filter("weighed_unless_generated", weighed_unless_generated);
    environment.add_filter("repeated", repeated);
    environment.add_filter("metered", metered);
    environment.add_filter("finished", |state: &State, value: Value| charge(state, 0).map(|()| value));
}

fn charge(state: &State, values: usize) -> Result<(), Error> {
    let result = state.consume_fuel((values / VALUES_PER_STEP) as u64);
    STEPS.set(state.fuel_levels().map_or(0, |(consumed, _)| consumed));
    result
}

/// Charges for a value's size, and returns that size.
fn weigh(state: &State, value: &Value) -> Result<usize, Error> {
    let mut size = 0;
    let fits = add_size(value, 0, &mut size);
    // Rounding a generated float takes about as long as a step.
    let is_rounded =
        matches!(value.downcast_object_ref(), Some(Progression::Linear { .. } | Progression::Geometric { .. }));
    charge(state, size.min(MAX_VALUES) * if is_rounded { VALUES_PER_STEP } else { 1 })?;
    fits.map(|()| size)
}

fn add_size(value: &Value, depth: usize, size: &mut usize) -> Result<(), Error> {
    let generated = value.downcast_object_ref::<Progression>();
    *size += generated.map_or(1 + value.as_str().map_or(0, str::len) / 16, |list| list.len().max(1));
    if *size > MAX_VALUES || depth > MAX_DEPTH {
        return Err(too_large("a value that an expression works on", MAX_DEPTH));
    }
    let is_table = value.kind() == ValueKind::Map;
    if generated.is_none() && (is_table || matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)) {
        for item in value.try_iter().into_iter().flatten() {
            add_size(&item, depth + 1, size)?;
            if is_table {
                add_size(&value.get_item(&item)?, depth + 1, size)?;
            }
        }
    }
    Ok(())
}

/// Returns the value once it is paid for. A lazy list is made now, so that reading it later costs only its length.
fn weighed(state: &State, mut value: Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::Iterable {
        let items = value.try_iter()?.checked().take(MAX_VALUES).collect::<Result<Vec<Value>, Error>>()?;
        // It keeps its kind, which `is sequence` tells.
        value = Value::make_object_iterable(items, |items| Box::new(items.iter().cloned()));
    }
    weigh(state, &value).map(|_| value)
}

/// Lets a `range` of any length pass, where it is only handed on, or where the engine charges for each item it reads.
fn weighed_unless_generated(state: &State, value: Value) -> Result<Value, Error> {
    if value.downcast_object_ref::<Progression>().is_some() { Ok(value) } else { weighed(state, value) }
}

/// Weighs a product. Each item of a repeated list passes through one lazy layer for each `*`.
fn repeated(state: &State, value: Value, layers: usize) -> Result<Value, Error> {
    if matches!(value.kind(), ValueKind::Iterable | ValueKind::Seq) {
        charge(state, value.len().unwrap_or(0).saturating_mul(layers))?;
    }
    weighed(state, value)
}

/// Returns how often a filter copies an argument into its output, where that is known.
fn copies_of_argument(name: &str, input: &Value, arguments: &[Value]) -> Option<usize> {
    match name {
        "replace" => Some(input.as_str()?.matches(arguments.first()?.as_str()?).count()),
        "format" => Some(input.as_str()?.matches('%').count()),
        "join" => input.len(),
        _ => None,
    }
}

/// Applies the filter `name`, after charging for the most work that it may do.
fn metered(state: &mut State, input: Value, name: String, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let mut arguments = arguments.into_values();
    if !["length", "count", "first", "last", "default", "d", "attr"].contains(&name.as_str()) {
        let size = weigh(state, &input)?;
        let largest = arguments.iter().try_fold(1, |largest, own| weigh(state, own).map(|own| own.max(largest)))?;
        let further = match name.as_str() {
            "zip" | "chain" | "slice" | "map" => 0,
            "batch" => arguments.first().and_then(Value::as_usize).unwrap_or(0),
            // Each byte may become a value.
            "split" | "lines" => size * 16,
            // With a `start`, it can join texts or lists, and then copies the total for each item.
            "sum" if !arguments.is_empty() => size * size / 64,
            _ => copies_of_argument(&name, &input, &arguments).unwrap_or(size) * (largest - 1),
        };
        charge(state, further)?;
    }
    if name == "map" && arguments.first().is_some_and(|filter| filter.as_str().is_some()) {
        arguments.insert(0, "metered".into());
    }
    arguments.insert(0, input);
    let output = state.apply_filter(&name, &arguments).map_err(|error| match error.kind() {
        ErrorKind::UnknownFilter if error.detail().is_none() => {
            Error::new(ErrorKind::UnknownFilter, format!("filter {name} is unknown"))
        }
        _ => error,
    })?;
    // `default` may hand on an axis's long `range`.
    weighed_unless_generated(state, output)
}
