# Names that need escaping as markup, spreadsheet formulas or paths, and names in non-Latin scripts.
name: hostile
datasets:
  - {name: "<script>alert(1)</script>", path: hostile.csv}
  - {name: "../up", path: hostile.csv}
  - {name: "داده‌های آزمون", builtin: iris}
  - {name: "=1+1", builtin: sonar}
resampling: {method: cv, folds: 3}
learners:
  "a_b & 50%": {type: tree}
  "x|y": {type: majority}
  "决策树": {type: tree, max_depth: 1}
  "درخت تصمیم": {type: tree, max_depth: 2}
  "[a](b) *c* `d` \\e{f} $g$ #h ~i^ \"j\" --k": {type: tree, criterion: entropy}
  "A-VERY-LONG-NAME-WITH-WIDE-LETTERS-WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW": {type: tree, min_leaf: 2}
baseline: "درخت تصمیم"
