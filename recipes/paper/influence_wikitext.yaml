# yaml-language-server: $schema=../../schemas/influence.json
# The paper's text continuation (Figure 2.3): distilgpt2, fine-tuned afresh on each sample, through all its weights.
#
# WikiText is not part of this project. Name tables with `text` and `target`, its next ten tokens; the paper has 1,903
# training rows and 200 queries:
#
#   trustai launch recipes/paper/influence_wikitext.yaml data.path=train.csv queries.path=test.csv \
#     data.columns.target=target --cluster slurm/a100.yaml
method: influence
data: {path: ../influence/texts.csv}
queries: {path: ../influence/questions.csv, limit: 4}
model:
  kind: causal
  name: distilbert/distilgpt2
  damping: 1
  training: {epochs: 20, learning_rate: 1.0e-6}
analysis: {kind: convergence, sizes: [40, 105, 275, 724], repetitions: 5, solvers: []}
sweep:
  grid:
    # The paper stops each solver after a fixed budget, converged or not. Those that have not are marked.
    solver:
      - {kind: cg, max_products: 50, unconverged: mark}
      - {kind: sgd, max_products: 50, unconverged: mark}
      - {kind: svrg, max_products: 50, unconverged: mark}
      - {kind: arnoldi, rank: 30, unconverged: mark}
