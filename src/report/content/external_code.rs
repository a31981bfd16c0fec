//! What a report says about Python estimators and other programs.

use super::context::{ReportContext, collect_distinct, group_by_key};
use crate::classifiers::command::program::{ExternalCode, OBJECT_LOADER};
use crate::report::descriptions::describe_startup_time;
use crate::text::{join_with_and, select_form};

/// The methods paragraph names the versions of these packages, and of those that an import path starts with.
const CITED_PACKAGES: [&str; 6] = ["numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "xgboost"];

impl ReportContext<'_> {
    /// Which estimators ran under which versions.
    pub(super) fn describe_estimators(&self) -> Vec<String> {
        let mut descriptions = Vec::new();
        for (name, settings) in self.manifest.spec["learners"].as_object().into_iter().flatten() {
            let ExternalCode { mut estimators, objects, .. } = ExternalCode::from_settings(settings);
            estimators.retain(|estimator| estimator != OBJECT_LOADER);
            estimators.extend(objects);
            let Some(versions) = self.manifest.versions.get(name) else { continue };
            let Some(python_version) = versions.get("python") else { continue };
            let is_cited = |package: &str| {
                let is_imported =
                    |estimator: &String| estimator.split(['.', ':']).next() == Some(&package.replace('-', "_"));
                CITED_PACKAGES.contains(&package.trim_end_matches("-cpu")) || estimators.iter().any(is_imported)
            };
            let packages = versions.iter().filter(|(package, _)| is_cited(package));
            let packages = packages.map(|(package, version)| format!("{package} {version}"));
            let environment = join_with_and([format!("Python {python_version}")].into_iter().chain(packages));
            descriptions.push((environment, format!("{name} ({})", estimators.join(", "))));
        }
        let format_sentence = |(environment, names): (String, Vec<String>)| {
            let subject = select_form(names.len(), "The Python estimator", "The Python estimators");
            format!("{subject} {} ran in an environment with {environment}.", join_with_and(&names))
        };
        group_by_key(descriptions).into_iter().map(format_sentence).collect()
    }

    /// A sentence that names the learners whose fit time is that of a whole process, if there are any.
    pub(super) fn describe_startup_times(&self) -> Option<String> {
        let learners = self.manifest.learners.iter().enumerate();
        let timed_as_process = learners.filter(|&(index, _)| {
            self.summary.datasets.iter().any(|dataset| dataset.results[index].time_includes_startup)
        });
        describe_startup_time(collect_distinct(timed_as_process.map(|(_, learner)| learner.get_spec_name())))
    }
}
