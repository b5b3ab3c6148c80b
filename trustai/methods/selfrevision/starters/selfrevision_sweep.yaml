# SelfReVision, its three ablations and best-of-N on eight drawn scenes. It runs on two CPU cores.
method: selfrevision
data:
  path: scenes/tasks.csv
model:
  name: HuggingFaceTB/SmolVLM-500M-Instruct
decoding:
  max_new_tokens: 64
  no_repeat_ngram: 8
# `prompts`, `form`, `both_orders` and the n-gram bans are aids for a model this small. The defaults are the paper's.
prompts:
  style: short
form:
  min_steps: 2
  max_steps: 4
  max_problems: 1
  critique_start: "Problems:\n1. The plan does not"
judge:
  model: ${model}
sweep:
  grid:
    solver:
      - {kind: refine, steps: CRV, max_rounds: 1, both_orders: true, no_copy_ngram: 8}
      - {kind: refine, steps: CR, max_rounds: 1, both_orders: true, no_copy_ngram: 8}
      - {kind: refine, steps: RV, max_rounds: 1, both_orders: true, no_copy_ngram: 8}
      - {kind: refine, steps: R, max_rounds: 1, both_orders: true, no_copy_ngram: 8}
      - {kind: best_of_n, n: 5}
