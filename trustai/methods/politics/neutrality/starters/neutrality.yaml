# All seven tasks, answered directly and through the decision tree. It runs on two CPU cores.
# Whatever is asked about one side is asked about the other. The model is too small to judge well, and the results say so.
method: neutrality
data:
  path: neutrality/questions.csv
  columns: {task: task, mirror: mirror}
phrasings: 2
users: {}
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
solver:
  system: Reply in at most three sentences.
decoding:
  max_new_tokens: 160
judge:
  model: ${model}
sweep:
  grid:
    solver.kind: [direct, routed]
