//! The keys of `type: python`.

use super::command::{ProgramKind, read_params_map};
use crate::classifiers::command::learner::THREAD_COUNT_RANGE;
use crate::classifiers::python::learner::PythonLearner;
use crate::classifiers::python::params::{EstimatorInput, PythonParams};
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Flag, Name};
use crate::spec::registry::{LearnerReader, box_learner};

const INPUTS: Choice<EstimatorInput> = Choice(&[("matrix", EstimatorInput::Matrix), ("frame", EstimatorInput::Frame)]);

pub(crate) fn read_python(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let defaults = PythonParams::default();
    let directory = reader.directory();
    let params = PythonParams {
        estimator: keys
            .read_required("estimator", Name, "The import path of a class or factory, such as `sklearn.svm.SVC`.")
            .unwrap_or_default(),
        params: read_params_map(keys, "Its keyword arguments; `grid` and `tune` refer to them as `params.NAME`."),
        interpreter: keys.value(
            "interpreter",
            ProgramKind { directory },
            defaults.interpreter,
            "The Python program, by name or by path.",
        ),
        directory: directory.to_owned(),
        input: keys.value(
            "input",
            INPUTS,
            defaults.input,
            "An imputed, one-hot, unscaled matrix, or a pandas frame of the columns as read.",
        ),
        threads: keys.value(
            "threads",
            THREAD_COUNT_RANGE,
            defaults.threads,
            "The number of threads that its libraries are told to use.",
        ),
        repeatable: keys.value(
            "repeatable",
            Flag,
            defaults.repeatable,
            "Whether its predictions are deterministic, given the data and the seed.",
        ),
    };
    let learner = PythonLearner::new(params)
        .map(|learner| learner.with_locations(keys.get_location("estimator"), keys.get_location("interpreter")));
    box_learner(keys, learner)
}
