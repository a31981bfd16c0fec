//! The subtitle of a report, and its methods paragraph, which is written for use in a paper.

use super::baseline_methods::describe_baseline;
use super::context::{ReportContext, collect_distinct, group_by_key};
use super::score_tables::is_per_class_metric;
use super::tuning::describe_search;
use crate::data::timeline::Gap;
use crate::evaluation::comparison::TestKind;
use crate::evaluation::dataset_summary::DatasetSummary;
use crate::evaluation::metric_estimate::Aggregation;
use crate::report::descriptions::{describe_aggregation, get_test_name};
use crate::resample::method::{ResamplingDesign, ResamplingMethod};
use crate::spec::resampling::format_duration;
use crate::spec::step_registry::PREPROCESS_KEY;
use crate::stats::inference::ALPHA;
use crate::store::records::dataset_entry::{DatasetEntry, WeightEntry};
use crate::text::{format_count, join_with_and};
use serde_json::Value as Json;

/// A complete description of `design`, which follows "evaluated by".
fn describe_design(design: &ResamplingDesign) -> String {
    let describe_stratification = |stratify| if stratify { "stratified" } else { "unstratified" };
    let describe_repeats = |repeats| if repeats > 1 { format!(", repeated {repeats} times") } else { String::new() };
    let description = match design.method {
        ResamplingMethod::Cv { folds, repeats, stratify } => {
            format!("{} {folds}-fold cross-validation{}", describe_stratification(stratify), describe_repeats(repeats))
        }
        ResamplingMethod::Holdout { test_fraction, repeats, stratify } => format!(
            "{} holdout with a test fraction of {test_fraction}{}",
            describe_stratification(stratify),
            describe_repeats(repeats)
        ),
        ResamplingMethod::Loo if design.grouped => return "leaving out one group at a time".to_owned(),
        ResamplingMethod::Loo => "leave-one-out cross-validation".to_owned(),
        ResamplingMethod::Bootstrap { samples, .. } => {
            format!("{}, each tested on its out-of-bag rows", format_count(samples, "bootstrap sample"))
        }
        ResamplingMethod::TimeSeries { folds, gap } => {
            let gap = match gap {
                Gap::Instants(0) => "no gap".to_owned(),
                Gap::Instants(count) => format!("a gap of {}", format_count(count, "distinct time")),
                Gap::Duration(duration) => format!("a gap of {}", format_duration(duration)),
            };
            format!("forward chaining over {folds} test periods, each predicted from the rows before it, with {gap}")
        }
        ResamplingMethod::Given => format_count(design.splits, "predefined split"),
        ResamplingMethod::TestFile => "a fixed test set".to_owned(),
    };
    if design.grouped { description + ", with each group of rows kept on one side of every split" } else { description }
}

/// `settings` and every object or array that is nested in it.
fn list_nested_settings(settings: &Json) -> Vec<&Json> {
    let children: Vec<&Json> = match settings {
        Json::Object(map) => map.values().collect(),
        Json::Array(items) => items.iter().collect(),
        _ => return Vec::new(),
    };
    [settings].into_iter().chain(children.into_iter().flat_map(list_nested_settings)).collect()
}

impl ReportContext<'_> {
    pub(in crate::report) fn format_subtitle(&self) -> String {
        format!("{}, seed {}; {}", self.describe_size(), self.manifest.seed, self.describe_software())
    }

    /// The evaluation protocol as one paragraph.
    pub(super) fn describe_methods(&self) -> String {
        [
            self.describe_fitting(),
            self.describe_estimators(),
            self.describe_scoring(),
            self.describe_testing(),
            self.describe_importance(),
            self.describe_caveats(),
        ]
        .concat()
        .join(" ")
    }

    /// One sentence on how the results on `datasets` were obtained, for a caption.
    pub(super) fn describe_protocol(&self, datasets: &[DatasetEntry]) -> String {
        const MAX_NAMED_DATASETS: usize = 3;
        let groups = group_by_key(datasets.iter().map(|entry| (describe_design(&entry.design), &entry.name)));
        let add_scope = |(design, names): &(String, Vec<&String>)| match names.len() {
            _ if groups.len() == 1 => design.clone(),
            count if count > MAX_NAMED_DATASETS => format!("{design} ({count} data sets)"),
            _ => format!("{design} ({})", join_with_and(names)),
        };
        let mut clauses: Vec<String> = groups.iter().map(add_scope).collect();
        if self.summary.learners.len() > 1 {
            clauses.push("the same splits for all learners".to_owned());
        }
        let all_settings: Vec<&Json> =
            self.manifest.learners.iter().flat_map(|learner| list_nested_settings(&learner.settings)).collect();
        let stages = [(PREPROCESS_KEY, "preprocessing"), ("tuning", "tuning")].into_iter();
        let used_stages = stages.filter(|(key, _)| all_settings.iter().any(|settings| settings.get(key).is_some()));
        let stage_names = join_with_and(used_stages.map(|(_, name)| name));
        if !stage_names.is_empty() {
            clauses.push(format!("{stage_names} within each training set"));
        }
        format!("Protocol: {}; seed {}.", clauses.join("; "), self.manifest.seed)
    }

    /// Whether the inner splits of any data set ran forward in time.
    fn has_timeline(&self) -> bool {
        self.manifest.datasets.iter().any(|entry| entry.design.time_order.is_some())
    }

    /// For example, `2 learners on 1 data set`.
    fn describe_size(&self) -> String {
        let learners = format_count(self.summary.learners.len(), "learner");
        format!("{learners} on {}", format_count(self.summary.datasets.len(), "data set"))
    }

    /// The version of foldwise, and that of linfa if a learner uses it.
    fn describe_software(&self) -> String {
        let build = &self.manifest.build;
        let mut all_settings =
            self.manifest.learners.iter().flat_map(|learner| list_nested_settings(&learner.settings));
        match all_settings.any(|settings| settings["type"].as_str().is_some_and(|name| name.starts_with("linfa"))) {
            true => format!("foldwise {} with linfa {}", build.version, build.describe_linfa()),
            false => format!("foldwise {}", build.version),
        }
    }

    /// Joins the distinct phrases that `describe` returns for the data sets. A phrase that does not apply to all of
    /// them is followed by the names of those that it applies to. `None` if there is no phrase.
    pub(super) fn join_phrases_by_dataset<I: IntoIterator<Item = String>>(
        &self,
        separator: &str,
        describe: impl Fn(&DatasetEntry, &DatasetSummary) -> I,
    ) -> Option<String> {
        let datasets = self.manifest.datasets.iter().zip(&self.summary.datasets);
        let phrases = datasets
            .flat_map(|(entry, dataset)| describe(entry, dataset).into_iter().map(|phrase| (phrase, &dataset.name)));
        let add_scope = |(phrase, names): (String, Vec<&String>)| match names.len() == self.summary.datasets.len() {
            true => phrase,
            false => format!("{phrase} (on {})", join_with_and(names)),
        };
        let phrases: Vec<String> = group_by_key(phrases).into_iter().map(add_scope).collect();
        (!phrases.is_empty()).then(|| phrases.join(separator))
    }

    /// Like [`Self::join_phrases_by_dataset`], for phrases about a metric index on a data set. `combine` receives each
    /// distinct phrase and the list of the metrics that have it.
    fn join_phrases_by_metric(
        &self,
        describe: impl Fn(&DatasetSummary, usize) -> Option<String>,
        combine: fn(String, String) -> String,
    ) -> Option<String> {
        self.join_phrases_by_dataset("; ", |_, dataset| {
            let metrics = self.summary.metrics.iter().enumerate();
            let groups =
                group_by_key(metrics.filter_map(|(index, metric)| Some((describe(dataset, index)?, metric.title()))));
            groups.into_iter().map(|(phrase, titles)| combine(phrase, join_with_and(titles)))
        })
    }

    fn describe_fitting(&self) -> Vec<String> {
        let designs = self.join_phrases_by_dataset("; by ", |entry, _| [describe_design(&entry.design)]);
        let mut sentences = vec![format!(
            "We evaluated {} by {}, using {} and the seed {}.",
            self.describe_size(),
            designs.unwrap_or_default(),
            self.describe_software(),
            self.manifest.seed
        )];
        if self.summary.learners.len() > 1 {
            sentences.push("All learners received the same splits.".to_owned());
        }
        sentences.extend(self.describe_baselines());
        sentences.extend(self.describe_columns_and_duplicates());
        sentences.extend(self.describe_text());
        sentences.extend(self.describe_preprocessing());
        let tuned_learners = self.manifest.learners.iter().flat_map(|learner| {
            let name = learner.grid.as_ref().map_or(&learner.name, |point| &point.learner);
            let nested_settings = list_nested_settings(&learner.settings).into_iter();
            nested_settings
                .filter_map(move |settings| Some((describe_search(settings.get("tuning")?, self.has_timeline()), name)))
        });
        for (search, names) in group_by_key(tuned_learners) {
            sentences.push(format!(
                "The hyperparameters of {} were tuned within each training set (nested cross-validation) by {search}.",
                join_with_and(collect_distinct(names))
            ));
        }
        sentences.extend(self.describe_postprocessing());
        sentences
    }

    /// One sentence for each distinct description of a baseline, with the learners that use it.
    fn describe_baselines(&self) -> Vec<String> {
        let mut descriptions = Vec::new();
        for learner in &self.manifest.learners {
            let name = learner.grid.as_ref().map_or(&learner.name, |point| &point.learner);
            let nested_settings = list_nested_settings(&learner.settings);
            let is_tuned = |key: &str| {
                let mut paths = nested_settings.iter().filter_map(|settings| settings["tune"].as_object()).flatten();
                paths.any(|(path, _)| path.rsplit('.').next() == Some(key))
            };
            let texts = nested_settings
                .iter()
                .filter_map(|settings| describe_baseline(settings, self.has_timeline(), is_tuned));
            descriptions.extend(texts.map(|text| (text, name)));
        }
        let write_sentence = |(text, names): (String, Vec<&String>)| {
            let names = collect_distinct(names);
            let subject = if names.len() == 1 { "The learner" } else { "The learners" };
            format!("{subject} {} used {text}.", join_with_and(names))
        };
        group_by_key(descriptions).into_iter().map(write_sentence).collect()
    }

    /// The target, time and weight columns, and the handling of id columns and duplicate rows.
    fn describe_columns_and_duplicates(&self) -> Vec<String> {
        let write_sentence = |prefix: &str, describe: &dyn Fn(&DatasetEntry) -> Option<String>| {
            self.join_phrases_by_dataset("; ", |entry, _| describe(entry)).map(|phrases| format!("{prefix} {phrases}."))
        };
        let describe_scope = |entry: &DatasetEntry| match entry.design.method {
            ResamplingMethod::Given | ResamplingMethod::TestFile => " in inner splits only",
            _ => "",
        };
        let sentences = [
            write_sentence("The target was the column", &|entry| entry.target.clone()),
            write_sentence("We excluded these id columns from the features:", &|entry| {
                Some(join_with_and(&entry.leak_control.excluded)).filter(|names| !names.is_empty())
            }),
            write_sentence("Rows were grouped by", &|entry| {
                let name = entry.leak_control.group.as_ref()?;
                Some(match entry.leak_control.is_group_detected {
                    true => format!("the detected subject id {name}{}", describe_scope(entry)),
                    false => format!("the column {name}"),
                })
            }),
            write_sentence("Duplicate rows were kept in one fold with their originals:", &|entry| {
                let count = entry.leak_control.grouped_copies;
                (count > 0).then(|| format!("{}{}", format_count(count, "row"), describe_scope(entry)))
            }),
            write_sentence("Rows were ordered in time by", &|entry| {
                let order = entry
                    .time
                    .as_ref()
                    .map_or("their order in the file".to_owned(), |name| format!("the column {name}"));
                Some(match entry.design.time_order {
                    Some(_) => format!("{order}, and inner splits ran forward in time, without stratification"),
                    None => format!("the column {}, which the splits ignored", entry.time.as_ref()?),
                })
            }),
            write_sentence("Fits and metrics used the sample weights in", &|entry| {
                let WeightEntry { column, effective_row_count } = entry.weight.as_ref()?;
                Some(format!("the column {column} (an effective sample size of {effective_row_count:.0} test rows)"))
            }),
        ];
        sentences.into_iter().flatten().collect()
    }

    fn describe_scoring(&self) -> Vec<String> {
        let describe_estimate = |dataset: &DatasetSummary, metric_index: usize| {
            let aggregation = dataset.find_defined_estimate(metric_index)?.aggregation;
            let description = describe_aggregation(aggregation);
            Some(match aggregation {
                Aggregation::Mean if dataset.splits.len() == 1 => "on the test set".to_owned(),
                Aggregation::Mean | Aggregation::OutOfBag => format!("as the {description}"),
                Aggregation::Pooled(_) => description.to_owned(),
                _ => format!("as {description}"),
            })
        };
        let estimates = self.join_phrases_by_metric(describe_estimate, |phrase, metrics| format!("{metrics} {phrase}"));

        let per_class_metrics = self.summary.metrics.iter().filter(|&&metric| is_per_class_metric(metric));
        let per_class_metrics = join_with_and(per_class_metrics.map(|metric| metric.title()));
        let is_binary = collect_distinct(self.summary.datasets.iter().map(|dataset| dataset.positive.is_some()));
        let averaging = match is_binary[..] {
            [true] => "the positive class",
            [false] => "the one-vs-rest macro average",
            _ => "the positive one of two classes, and with more classes the one-vs-rest macro average",
        };

        let describe_interval = |dataset: &DatasetSummary, metric_index: usize| {
            let mut estimates = dataset.iter_estimates(metric_index);
            let method = match dataset.comparisons[metric_index].test.ok()? {
                TestKind::DieboldMariano => {
                    "Student's t with the long-run variance of the test periods (equal-weighted cosine estimator), \
                     doubled for shared training rows,"
                }
                TestKind::CorrectedT => "Student's t with the variance correction of Nadeau and Bengio (2003)",
                TestKind::DeLong => "the variance of DeLong et al. (1988)",
                TestKind::McNemar => "Wilson's score method",
                TestKind::Bootstrap => "the bootstrap",
            };
            estimates.any(|score| score.aggregation.is_mean() && score.interval.is_some()).then(|| method.to_owned())
        };
        let intervals =
            self.join_phrases_by_metric(describe_interval, |method, metrics| format!("{method} for {metrics}"));

        let sentences = [
            estimates.map(|estimates| format!("We report {estimates}.")),
            (!per_class_metrics.is_empty()).then(|| format!("For {per_class_metrics} we take {averaging}.")),
            intervals
                .map(|methods| format!("Confidence intervals (95%, clipped to the metric's range) use {methods}.")),
            self.describe_bootstrap(),
        ];
        sentences.into_iter().flatten().collect()
    }

    fn describe_testing(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if self.summary.learners.len() < 2 {
            return sentences;
        }
        let describe_test = |dataset: &DatasetSummary, metric_index: usize| {
            let test = dataset.comparisons[metric_index].test.ok()?;
            let article = if matches!(test, TestKind::DeLong | TestKind::McNemar) { "" } else { "the " };
            Some(format!("{article}{}", get_test_name(test)))
        };
        if let Some(tests) = self.join_phrases_by_metric(describe_test, |test, metrics| format!("{test} for {metrics}"))
        {
            sentences.push(format!(
                "On each data set, learners were compared with the baseline, {}, and with the best learner by {tests}. \
                 Tests were two-sided at the {ALPHA} level, with Holm's adjustment over the learners compared on that \
                 data set and metric.",
                self.get_baseline_name()
            ));
        }
        let lower_bound = self.join_phrases_by_dataset("; ", |_, dataset| {
            let has_bound = dataset.comparisons.iter().any(|comparison| comparison.has_variance_bound);
            has_bound.then(|| "the effect of one test row".to_owned())
        });
        if let Some(lower_bound) = lower_bound {
            sentences.push(format!(
                "Because the sample was small or imbalanced, standard errors were at least {lower_bound}, repeats did \
                 not shrink them, and confidence intervals were widened to include Wilson's."
            ));
        }
        let untested_metrics = self.join_phrases_by_metric(
            |dataset, metric_index| dataset.comparisons[metric_index].test.is_err().then(String::new),
            |_, metrics| metrics,
        );
        if let Some(metrics) = untested_metrics {
            sentences
                .push(format!("The design allows no valid test within a data set, and none is given, for {metrics}."));
        }
        if self.summary.rankings.iter().any(|ranking| ranking.tests.is_some()) {
            sentences.push(format!(
                "Across data sets, learners were ranked by their estimates and compared by Friedman's test with Iman \
                 and Davenport's statistic, and in pairs by two-sided Wilcoxon signed-rank tests at the {ALPHA} level, \
                 with Holm's adjustment over the comparisons with the baseline, and for other claims over all pairs \
                 tested (Demšar, 2006)."
            ));
        }
        sentences.extend(self.describe_rope());
        sentences
    }

    fn describe_caveats(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        let failed_count: usize = self.summary.iter_entries().map(|entry| entry.result.count_failed_folds()).sum();
        if failed_count > 0 {
            sentences.push(format!(
                "{} failed; a learner with a failed fold has no estimate on that data set and was not tested there or \
                 ranked.",
                format_count(failed_count, "fit")
            ));
        }
        let unconverged_count: usize =
            self.summary.iter_entries().map(|entry| entry.result.unconverged_splits.len()).sum();
        if unconverged_count > 0 {
            sentences.push(format!(
                "In {} the solver stopped before it converged, and the unconverged model was scored.",
                format_count(unconverged_count, "fit")
            ));
        }
        let nondeterministic_learners = self.manifest.learners.iter().filter(|learner| !learner.repeatable);
        let names = join_with_and(nondeterministic_learners.map(|learner| &learner.name));
        if !names.is_empty() {
            sentences.push(format!(
                "Results for {names} are not deterministic, and can differ between runs with the same seed."
            ));
        }
        sentences.push(format!(
            "A fit's time is that of its own tasks plus the preparation that it needs, even where that was shared, \
             on {}.",
            self.manifest.cpu.name
        ));
        sentences
    }
}
