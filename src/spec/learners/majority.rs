//! The learner type `majority`.

use crate::classifiers::majority::Majority;
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::spec::registry::LearnerReader;

/// Reads `majority`, which has no keys.
pub(crate) fn read_majority(_: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    Box::new(Majority)
}
