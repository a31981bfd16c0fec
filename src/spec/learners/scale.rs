//! The `scale` key.

use crate::preprocessing::scale::Scale;
use crate::settings::keys::Keys;
use crate::settings::kinds::Choice;

/// Reads the `scale` key.
pub(crate) fn read_scale(keys: &mut Keys) -> Scale {
    read_scale_with_default(keys, Scale::default())
}

pub(crate) fn read_scale_with_default(keys: &mut Keys, default: Scale) -> Scale {
    let choices =
        [("standard", Scale::Standard), ("minmax", Scale::MinMax), ("none", Scale::None), ("auto", Scale::Auto)];
    let description = "How numeric columns are scaled; `auto` is `none` for LIBSVM and sparse files, else `standard`.";
    keys.value("scale", Choice(&choices), default, description)
}
