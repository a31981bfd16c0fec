//! Principal component analysis of the encoded training rows.
//!
//! With A the centred rows, each scaled by the square root of its weight, the principal axes are the leading
//! eigenvectors of A'A. If there are fewer rows than features, they are derived from those of AA'. `dense` forms that
//! product, `sparse` only multiplies by it, and both pass it to the Lanczos method.

mod centering;
mod dense;
mod projection;
mod sparse;
pub(crate) mod step;
