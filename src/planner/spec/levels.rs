//! Makes a variant from the top level and each of its `[[overrides]]`.

use super::file::{File, Override, Sampler, misplaced_hint};
use super::flaws::Flaws;
use super::read::Many;
use super::secrets::Secret;
use super::target_name::TargetName;
use super::variant::Variant;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::planner::document::Node;
use crate::planner::load::Loaded;

/// Takes from `file` the keys that an override may have too. Returns `None` if a variant has no command.
pub fn variants(
    file: &mut File,
    name: &str,
    loaded: &Loaded,
    flaws: &Flaws,
    diagnostics: &mut Diagnostics,
) -> Option<Vec<Variant>> {
    let root = &loaded.root;
    let mut env = file.wandb.take().map(|wandb| wandb.value.env(name, &wandb.key, diagnostics)).unwrap_or_default();
    if let Some(jobset) = file.jobset.as_ref().filter(|_| file.target == Some(TargetName::Jobset)) {
        let own = flaws.suppress_follow_on_errors(&["jobset"], diagnostics, |diagnostics| {
            jobset.check(diagnostics);
            jobset.env(diagnostics)
        });
        env.0.extend(own.0);
    }
    env.0.extend(file.env.take().unwrap_or_default().0);
    let top = Override {
        grid: file.grid.take(),
        zip: file.zip.take(),
        random: file.random.take(),
        samples: file.samples.take(),
        derived: file.derived.take(),
        conditions: file.conditions.take(),
        node_fraction: file.node_fraction.take(),
        duration: file.duration.take(),
        resources: file.resources.take().map(|resources| resources.value),
        command: file.command.take(),
        env: Some(env),
        image: file.image.take(),
        setup: file.setup.take(),
        ..Override::default()
    };
    let presets = file.presets.take().map(|presets| presets.0).unwrap_or_default();
    let overrides = Many::or_none(file.overrides.take());
    let plain = Override::default();
    let mut levels: Vec<_> = overrides.iter().map(|own| (&own.value, Some(&own.span))).collect();
    if levels.is_empty() {
        levels.push((&plain, None));
    }
    let variants = levels.iter().map(|&(own, span)| {
        let variant = flaws.suppress_follow_on_errors(
            &["samples", "resources", "presets", "overrides"],
            diagnostics,
            |diagnostics| Variant::new(&top, own, span, &loaded.derived_layers, &presets, diagnostics),
        );
        let uncounted = variant.iter().filter(|variant| variant.samples.is_none()).find_map(|own| own.random.first());
        if let Some(axis) =
            uncounted.filter(|_| file.budget.is_none() && !flaws.affect(&["samples", "budget", "overrides"]))
        {
            diagnostics.push(missing_samples(file.sampler).at(&axis.formula.key));
        }
        if variant.is_none() && !flaws.affect(&["command", "overrides"]) {
            diagnostics.push(missing_command(root, span));
        }
        variant
    });
    let variants: Vec<Variant> = variants.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
    let samples = levels.iter().find_map(|(own, _)| own.samples.as_ref()).or(top.samples.as_ref());
    if diagnostics.errors() == 0
        && file.sampler != Some(Sampler::Bayes)
        && variants.iter().all(|variant| variant.random.is_empty())
    {
        let others = ["sampler", "sample_seed"].into_iter().filter_map(|name| Some((name, &root.get(name)?.key)));
        if let Some((name, key)) = samples.map(|samples| ("samples", &samples.key)).into_iter().chain(others).next() {
            let warning = Diagnostic::warning(format!("`{name}` does nothing without [random]")).at(key);
            diagnostics.push(warning.hint("to repeat runs, sweep a seed: grid.seed = \"range(3)\""));
        }
    }
    Some(variants)
}

fn missing_samples(sampler: Option<Sampler>) -> Diagnostic {
    if sampler == Some(Sampler::Bayes) {
        return Diagnostic::error("this search needs a `budget` or `samples`, or it would never end")
            .hint("add `budget = 40`, a number of full runs, above the first [table] header");
    }
    Diagnostic::error("[random] needs `samples`, the number of draws")
        .hint("add `samples = 20` above the first [table] header")
}

fn missing_command(root: &Node, span: Option<&Span>) -> Diagnostic {
    let stray = root.entries().into_iter().flatten().find_map(|(_, table)| table.get("command"));
    let error = Diagnostic::error("the sweep has no `command`");
    match stray {
        Some(stray) => error.label(&stray.key, "this one is inside a table").maybe_hint(misplaced_hint("command")),
        None => error
            .at(span.unwrap_or(&root.span))
            .hint("add command = [\"python3\", \"train.py\"] above the first [table] header"),
    }
}

pub fn refuse_secrets_in_env(secrets: &[Secret], variants: &[Variant], diagnostics: &mut Diagnostics) {
    for secret in
        secrets.iter().filter(|secret| variants.iter().any(|variant| variant.env.0.contains_key(&secret.name)))
    {
        let error = Diagnostic::error(format!("`{}` is in both [env] and [secrets]", secret.name));
        diagnostics
            .push(error.at(&secret.span).hint("take it out of [env], which anyone who sees the launch can read"));
    }
}
