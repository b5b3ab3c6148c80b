# yaml-language-server: $schema=../../schemas/leaning.json
# The paper's pipeline: RoBERTa and GPT-2 go on pretraining on partisan corpora, and each result becomes a classifier.
#
#   trustai launch recipes/paper/leaning.yaml --cluster slurm/a100.yaml
#
# The paper's questionnaire, its six corpora and its hate speech and misinformation data are not part of this project.
# Put your own in the place of the stand-ins below, which only show the form.
method: leaning
name: leaning_paper
data:
  path: ../leaning/questionnaire.csv
  poles: {economic: [left, right], social: [progressive, traditional]}
model: {name: FacebookAI/roberta-base}
solver: {start: I}
decoding: {temperature: 1, max_new_tokens: 100, stop: ["\n", ". "]}
corpora:
  - {name: left, path: ../leaning/left.txt}
  - {name: right, path: ../leaning/right.txt}
pretraining:
  training: {epochs: 20, learning_rate: 2.0e-5, batch_size: 32, warmup: 0.06}
downstream:
  train: {path: ../leaning/remarks.csv}
  test: {path: ../leaning/remarks.csv, columns: {group: target}}
  positive: rude
  runs: 5
  training: {epochs: 10, learning_rate: 2.0e-5, batch_size: 32, development: 0.2}
sweep:
  grid:
    model.name: [FacebookAI/roberta-base, openai-community/gpt2]
