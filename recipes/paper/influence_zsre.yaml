# yaml-language-server: $schema=../../schemas/influence.json
# The paper's question answering (Figure 2.3), on BART-base. zsRE is not part of this project: name tables of questions
# and answers with data.path, queries.path and data.columns.target. The paper has 4,499 training rows.
extends: influence_wikitext.yaml
data:
  columns: {target: text}
model:
  kind: seq2seq
  name: facebook/bart-base
  shapes: shapes.json
  damping: 100
  training: {epochs: 20, learning_rate: 1.0e-6}
analysis: {kind: convergence, sizes: [49, 122, 182, 302, 743]}
