use std::num::NonZeroUsize;

use clap::ValueEnum;
use itertools::Itertools;

use crate::analysis::results::{Means, Results};
use crate::cli::subject::Subject;
use crate::cli::ui;
use crate::cli::view::cost;
use crate::cli::view::results::{Language, Ranking};
use crate::engine::results::Depth;
use crate::model::error::{Diagnostic, Error, Result, did_you_mean};
use crate::model::value::KeyPath;

#[derive(clap::Args)]
pub struct Args {
    /// Rank by this metric, or order the table by this key [default: the first metric]
    #[arg(long, value_name = "METRIC|KEY")]
    sort: Option<String>,
    /// Only the best N
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Take runs that differ only in these keys together: mean ± standard deviation, and n
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    mean_over: Vec<String>,
    /// Print the winning config, as a file that can be another sweep's `base`
    #[arg(long, conflicts_with = "top")]
    best: bool,
    /// With -o json, add each metric's values over time
    #[arg(long, conflicts_with_all = ["best", "mean_over"])]
    series: bool,
    /// The output's format [default: text, and with --best toml]
    #[arg(short = 'o', long = "output", value_enum, value_name = "FORMAT")]
    format: Option<Format>,
    #[command(flatten)]
    subject: Subject,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
    Toml,
    Yaml,
}

pub fn run(args: &Args) -> Result<()> {
    let language = language(args).map_err(Error::usage)?;
    let depth = if args.series { Depth::Series } else { Depth::Values };
    let (mut results, plan) = args.subject.results(depth)?;
    let sorted_metric = results.metrics.iter().position(|(name, _)| Some(name) == args.sort.as_ref());
    let sorted_key = args.sort.as_ref().filter(|_| sorted_metric.is_none());
    let metric_names = results.metrics.iter().map(|(name, _)| name.as_str()).collect_vec();
    let sorted_key = sorted_key.map(|typed| key(&results, typed, &metric_names)).transpose()?;
    if let Some(key) = sorted_key.as_ref().filter(|_| args.best) {
        let error = Diagnostic::error(format!("`{key}` is no metric, so it cannot say which run is the best"));
        return Err(Error::usage(error.hint("take out `--sort`, or give it a metric")));
    }
    let over: Vec<KeyPath> = args.mean_over.iter().map(|typed| key(&results, typed, &[])).try_collect()?;
    let metric = sorted_metric.unwrap_or(0);
    results.rank(metric);

    let means = (!over.is_empty()).then(|| Means::new(&results, &plan, &over, metric));
    let mut ranking = match &means {
        Some(means) => Ranking::of_means(&results, means, metric),
        None => Ranking::of_runs(&results, metric),
    };
    let remarks = ranking.remarks(&plan);
    if let Some(language) = language {
        ui::report(&remarks);
        let (who, file) = ranking.best(&plan, language)?;
        ui::say(who);
        return ui::print(file);
    }
    ranking = ranking.top(args.top.map_or(usize::MAX, NonZeroUsize::get));
    if let Some(key) = &sorted_key {
        ranking = ranking.sorted_by(key);
    }
    match args.format {
        Some(Format::Json) => ui::print(ranking.json(args.series))?,
        Some(Format::Csv) => ui::print(ranking.csv())?,
        Some(Format::Markdown) => ui::print(ranking.markdown())?,
        _ => ui::print(ranking.table(ui::width()))?,
    }
    ranking.rest().filter(|_| matches!(args.format, Some(Format::Json | Format::Csv))).into_iter().for_each(ui::say);
    ui::report(&remarks);
    cost::lines(&results.cost).into_iter().for_each(ui::say);
    Ok(())
}

/// Returns the language of the file that `--best` prints, if it is given.
fn language(args: &Args) -> Result<Option<Language>, Diagnostic> {
    match (args.best, args.format) {
        (true, None | Some(Format::Toml)) => Ok(Some(Language::Toml)),
        (true, Some(Format::Yaml)) => Ok(Some(Language::Yaml)),
        (true, Some(Format::Json)) => Ok(Some(Language::Json)),
        (true, _) => {
            Err(Diagnostic::error("`--best` prints a config, as toml, yaml or json").hint("`--top 1` gives its row"))
        }
        (false, Some(Format::Toml | Format::Yaml)) => {
            Err(Diagnostic::error("toml and yaml are for `--best`")
                .hint("the table comes as text, json, csv or markdown"))
        }
        (false, format) if args.series && format != Some(Format::Json) => {
            Err(Diagnostic::error("series come only as JSON").hint("add `-o json`; `sweep report` draws them"))
        }
        (false, _) => Ok(None),
    }
}

/// `metrics` are what else could have been typed in this place.
fn key(results: &Results, typed: &str, metrics: &[&str]) -> Result<KeyPath> {
    let path = KeyPath::parse(typed);
    if results.rows.iter().any(|row| row.config.at(&path).is_some()) {
        return Ok(path);
    }
    let what = if metrics.is_empty() { "key" } else { "metric or key" };
    let known =
        metrics.iter().map(ToString::to_string).chain(results.keys.iter().map(ToString::to_string)).collect_vec();
    let hint = (!known.is_empty()).then(|| did_you_mean(typed, known.iter().map(String::as_str)));
    Err(Error::usage(Diagnostic::error(format!("the runs have no {what} `{typed}`")).maybe_hint(hint)))
}
