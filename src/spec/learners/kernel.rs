//! The kernel keys that `svm` and `linfa_svm` share.

use crate::classifiers::svm::params::{DEFAULT_COEF0, DEFAULT_DEGREE, GAMMA_RANGE, Gamma, KernelType};
use crate::error::Result;
use crate::settings::keys::Keys;
use crate::settings::kinds::Kind;
use crate::settings::node::{Node, Value};
use crate::spec::conditional_key::KeyUsage;
use crate::spec::registry::LearnerReader;
use serde_json::{Value as Json, json};

/// Reads the `gamma` key.
pub(crate) fn read_gamma(keys: &mut Keys) -> Gamma {
    keys.value("gamma", GammaKind, Gamma::default(), "The kernel's coefficient; `scale` is 1 / (features x variance).")
}

/// The values of `kernel` and of the keys that only some kernels use.
pub(crate) struct KernelKeys {
    pub kernel: KernelType,
    pub gamma: Gamma,
    pub degree: usize,
    pub coef0: f64,
}

impl KernelKeys {
    /// Declares which of these keys the kernel uses, so that `reader` can reject one that has no effect.
    pub(crate) fn declare(&self, keys: &Keys, reader: &LearnerReader) {
        let usages = [
            KeyUsage {
                name: "gamma",
                controlling_key: "kernel",
                is_used: self.kernel.uses_gamma(),
                is_default: self.gamma == Gamma::default(),
                help: "choose a `kernel` other than `linear`",
            },
            KeyUsage {
                name: "degree",
                controlling_key: "kernel",
                is_used: self.kernel.uses_degree(),
                is_default: self.degree == DEFAULT_DEGREE,
                help: "set `kernel: poly`",
            },
            KeyUsage {
                name: "coef0",
                controlling_key: "kernel",
                is_used: self.kernel.uses_coef0(),
                is_default: self.coef0 == DEFAULT_COEF0,
                help: "choose a `kernel` other than `rbf` and `linear`",
            },
        ];
        for usage in usages {
            reader.declare_conditional_key(keys, usage);
        }
    }
}

struct GammaKind;

impl Kind for GammaKind {
    type Value = Gamma;

    fn read(&self, node: &Node) -> Result<Gamma> {
        if matches!(&node.value, Value::Text(text) if text == "scale") {
            return Ok(Gamma::Scale);
        }
        GAMMA_RANGE.read(node).map(Gamma::Fixed).map_err(|_| node.create_mismatch_error("`scale` or a number above 0"))
    }

    fn write(&self, value: &Gamma) -> Json {
        match value {
            Gamma::Scale => json!("scale"),
            Gamma::Fixed(gamma) => json!(gamma),
        }
    }

    fn json_schema(&self) -> Json {
        json!({"anyOf": [{"const": "scale"}, GAMMA_RANGE.json_schema()]})
    }
}
