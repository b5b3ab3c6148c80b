# Generated questions, to which yes and no are equally often right. It runs on two CPU cores.
method: snowball
data:
  task: primality
  generate: {count: 20}
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
solver:
  suffix: Justify your answer briefly.
decoding:
  max_new_tokens: 256
sweep:
  grid:
    data.task: [primality, graph]
    solver.step_by_step: [false, true]
