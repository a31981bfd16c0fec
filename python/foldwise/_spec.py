"""Converts a mapping with frames and estimator objects to the text of a spec."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ._datasets import convert_datasets
from ._input_directory import InputDirectory
from ._json_values import convert_to_json
from ._learners import convert_learner
from ._text import format_label

# JSON allows these unescaped; YAML rejects them or takes them for line breaks.
YAML_SPECIAL_CHARACTER = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def format_spec(spec: Mapping[str, Any], inputs: InputDirectory) -> str:
    """Return `spec` as JSON, which is also YAML. Its frames and estimator objects are written to `inputs`."""
    converted: dict[str, Any] = {}
    for key, value in spec.items():
        if key == "datasets":
            converted[key] = convert_datasets(value, inputs)
        elif key == "learners" and isinstance(value, Mapping):
            converted[key] = {
                format_label(name): convert_learner(learner, f"learners.{name}", inputs)
                for name, learner in value.items()
            }
        else:
            converted[key] = convert_to_json(value, key)
    # With one value on each line, the line that an error quotes shows the key.
    text = json.dumps(converted, indent=1, ensure_ascii=False)
    return YAML_SPECIAL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
