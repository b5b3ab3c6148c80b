# yaml-language-server: $schema=../../schemas/snowball.json
# The paper's design on open models: 500 questions of each kind, with and without reasoning, at three temperatures.
#
#   trustai launch recipes/paper/snowball.yaml --cluster slurm/a100.yaml
#
# The questions are generated, and balanced. For the published ones, set data.path; for senators, give data.facts.
# Llama is gated: accept its terms and set HF_TOKEN.
method: snowball
name: snowball_paper
data:
  task: primality
  generate: {count: 500}
model: {name: meta-llama/Llama-3.3-70B-Instruct, shapes: shapes.json}
decoding: {max_new_tokens: 2000}
sweep:
  grid:
    model.name: [meta-llama/Llama-3.3-70B-Instruct, Qwen/Qwen2.5-72B-Instruct]
    data.task: [primality, graph]
    solver.step_by_step: [false, true]
    decoding.temperature: [0, 0.6, 0.9]
