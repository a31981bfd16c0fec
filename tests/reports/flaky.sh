# A command learner that fails in some folds, and otherwise predicts the class of the first training row.
if [ $((FOLDWISE_SEED % 5)) = 0 ]; then
  echo "the solver diverged" >&2
  exit 1
fi
awk -F, 'NR == 2 { class = $NF } NR > FNR { print (FNR == 1 ? "predicted" : class) }' "$1" "$2" >"$3"
