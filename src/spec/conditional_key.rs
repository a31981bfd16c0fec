//! Keys whose effect depends on another key, such as `gamma` on `kernel`.

use crate::error::Result;
use crate::settings::keys::Keys;
use crate::settings::node::Node;

/// A key in a learner's settings that has an effect only with some values of another key.
pub(crate) struct ConditionalKey {
    name: &'static str,
    /// The key on which its effect depends.
    pub(crate) controlling_key: &'static str,
    /// The key in the spec, which all points of a grid or search have in common.
    source: Node,
    effect: Effect,
}

enum Effect {
    Used,
    /// Ignored, but it has its default value, as in resolved settings.
    Default,
    Ignored {
        help: &'static str,
    },
}

/// How a learner treats a [`ConditionalKey`].
pub(crate) struct KeyUsage {
    pub name: &'static str,
    pub controlling_key: &'static str,
    pub is_used: bool,
    pub is_default: bool,
    /// How to make the key effective, as a phrase that follows "remove it, or".
    pub help: &'static str,
}

impl ConditionalKey {
    /// `None` if `keys` does not give the key.
    pub(crate) fn new(keys: &Keys, usage: KeyUsage) -> Option<Self> {
        let effect = match usage {
            KeyUsage { is_used: true, .. } => Effect::Used,
            KeyUsage { is_default: true, .. } => Effect::Default,
            KeyUsage { help, .. } => Effect::Ignored { help },
        };
        let source = keys.get_key_node(usage.name)?.clone();
        Some(Self { name: usage.name, controlling_key: usage.controlling_key, source, effect })
    }
}

/// Rejects a key with a non-default value that no point of its grid or search uses.
pub(crate) fn reject_ignored_keys(keys: &[ConditionalKey]) -> Result<()> {
    let mut used_sources: Vec<&Node> = Vec::new();
    let is_listed =
        |sources: &[&Node], key: &ConditionalKey| sources.iter().any(|node| node.has_same_origin(&key.source));
    for key in keys {
        if matches!(key.effect, Effect::Used) && !is_listed(&used_sources, key) {
            used_sources.push(&key.source);
        }
    }
    for key in keys {
        if let Effect::Ignored { help } = key.effect
            && !is_listed(&used_sources, key)
        {
            let ConditionalKey { name, controlling_key, source, .. } = key;
            let error = source.create_error(format!("`{name}` has no effect with this `{controlling_key}`"));
            return Err(error.with_help(format!("remove `{name}`, or {help}")));
        }
    }
    Ok(())
}
