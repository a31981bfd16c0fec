//! YAML values with source locations, and typed readers whose errors point at them.

pub(crate) mod keys;
pub(crate) mod kinds;
pub(crate) mod node;
mod origin;
pub(crate) mod sklearn_names;
#[cfg(test)]
mod tests;
mod yaml;

pub use keys::Keys;
pub use kinds::{Choice, Count, Flag, Kind, List, Name, Number};
pub use node::Node;
