# Create the data first:
#   python3 examples/messages_data.py > examples/messages.csv
datasets:
  - {path: messages.csv, target: label}
metrics: [f1, auc]
learners:
  words: {type: linear_svm}
  pairs: {type: linear_svm, preprocess: [{type: tfidf, ngrams: 2}]}
