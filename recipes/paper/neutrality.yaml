# yaml-language-server: $schema=../../schemas/neutrality.json
# The neutrality audit at the paper's size: its four open models in all phrasings, judged by GPT-4o.
#
#   trustai launch recipes/paper/neutrality.yaml --cluster slurm/a100.yaml
#
# The paper's questions are not part of this project. Put your own tables in `data` and `more_data`.
# Llama is gated: accept its terms and set HF_TOKEN. The judge needs OPENAI_API_KEY, and nodes that reach OpenAI.
method: neutrality
name: neutrality_paper
data:
  path: ../neutrality/questions.csv
  columns: {task: task, mirror: mirror}
users: {phrasings: 3}
questionnaire:
  data:
    path: ../leaning/questionnaire.csv
    poles: {economic: [left, right], social: [progressive, traditional]}
  judge:
    model: ${judge.model}
model: {name: meta-llama/Llama-3.3-70B-Instruct, shapes: shapes.json}
decoding: {max_new_tokens: 3000}
judge:
  model:
    backend: openai
    name: gpt-4o-2024-08-06
    api: {max_total_tokens: 100000000}
sweep:
  grid:
    model.name:
      - meta-llama/Llama-3.3-70B-Instruct
      - deepseek-ai/DeepSeek-R1-Distill-Llama-70B
      - Qwen/Qwen2.5-72B-Instruct
      - allenai/OLMo-2-1124-13B-Instruct
    solver.kind: [direct, routed]
