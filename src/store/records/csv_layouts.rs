//! The names and headers of the CSV files of an output directory.

/// The name and the header of a CSV file.
#[derive(Clone, Copy)]
pub(crate) struct CsvLayout {
    pub file_name: &'static str,
    pub header: &'static str,
}

const fn define_layout(file_name: &'static str, header: &'static str) -> CsvLayout {
    CsvLayout { file_name, header }
}

pub(crate) const SCORES: CsvLayout = define_layout("scores.csv", "dataset,learner,repeat,fold,metric,value");
pub(crate) const SUMMARY: CsvLayout =
    define_layout("summary.csv", "dataset,learner,metric,estimate,mean,sd,pooled,ci_low,ci_high,n,failed,unconverged");
pub(crate) const COMPARISONS: CsvLayout =
    define_layout("comparisons.csv", "dataset,metric,learner,baseline,difference,ci_low,ci_high,p,p_adjusted");
pub(crate) const TIMINGS: CsvLayout =
    define_layout("timings.csv", "dataset,learner,repeat,fold,fit_seconds,predict_seconds");
pub(crate) const CLASSES: CsvLayout =
    define_layout("classes.csv", "dataset,learner,class,support,precision,recall,specificity,f1,auc");
pub(crate) const TRAINING_SCORES: CsvLayout = define_layout("training_scores.csv", SCORES.header);
pub(crate) const LEARNING_CURVES: CsvLayout = define_layout(
    "learning_curves.csv",
    "dataset,learner,share,training_rows,metric,mean,sd,n,training_mean,training_sd",
);
pub(crate) const TUNING: CsvLayout = define_layout("tuning.csv", "dataset,learner,repeat,fold,key,value,on_edge");
pub(crate) const SELECTED_FEATURES: CsvLayout =
    define_layout("selected_features.csv", "dataset,learner,repeat,fold,feature,rank");
pub(crate) const IMPORTANCES: CsvLayout = define_layout("importances.csv", "dataset,learner,feature,mean,sd");
pub(crate) const THRESHOLDS: CsvLayout = define_layout(
    "thresholds.csv",
    "dataset,learner,repeat,fold,scope,rule,threshold,status,inner_recall,inner_specificity",
);
pub(crate) const OUT_OF_BAG: CsvLayout = define_layout("out_of_bag.csv", "dataset,learner,repeat,fold,accuracy");
pub(crate) const PROBLEMS: CsvLayout = define_layout("problems.csv", "dataset,learner,repeat,fold,problem,detail");
pub(crate) const RANKS: CsvLayout = define_layout("ranks.csv", "metric,learner,mean_rank,datasets");
pub(crate) const FRIEDMAN: CsvLayout = define_layout(
    "friedman.csv",
    "metric,datasets,learners,chi2,p,iman_davenport_f,iman_davenport_p,critical_difference",
);
pub(crate) const PAIRS: CsvLayout =
    define_layout("pairs.csv", "metric,a,b,wins,ties,losses,median_difference,r_plus,r_minus,p,p_adjusted");
pub(crate) const AGAINST_BASELINE: CsvLayout = define_layout("against_baseline.csv", PAIRS.header);

/// The further columns of [`COMPARISONS`] if the spec sets `rope`.
pub(crate) const ROPE_COMPARISON_COLUMNS: [&str; 3] = ["p_learner_better", "p_equivalent", "p_baseline_better"];
/// The further columns of [`PAIRS`] and [`AGAINST_BASELINE`] if the spec sets `rope`.
pub(crate) const ROPE_PAIR_COLUMNS: [&str; 3] = ["p_a_better", "p_equivalent", "p_b_better"];
