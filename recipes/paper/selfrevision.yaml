# yaml-language-server: $schema=../../schemas/selfrevision.json
# The paper's main experiment: seven models, with SelfReVision, its three ablations and best-of-N, judged by GPT-4o.
#
#   trustai launch recipes/paper/selfrevision.yaml data.path=places.csv --cluster slurm/a100.yaml
#
# The paper's two sets of 100 tasks are not part of this project, so name a table with `image` and `request`.
# Gemma is gated: accept its terms and set HF_TOKEN. The judge needs OPENAI_API_KEY, and CPU nodes that reach OpenAI.
method: selfrevision
name: selfrevision_paper
data:
  path: ../scenes/tasks.csv
model:
  shapes: shapes.json
judge:
  model:
    backend: openai
    name: gpt-4o-2024-08-06
    # 100 tasks make about 36,000 verdicts, each with an image and two plans. At the cap the launch stops.
    api: {max_total_tokens: 80000000}
sweep:
  grid:
    model.name:
      - Qwen/Qwen2.5-VL-3B-Instruct
      - Qwen/Qwen2.5-VL-7B-Instruct
      - Qwen/Qwen2.5-VL-32B-Instruct
      - Qwen/Qwen2.5-VL-72B-Instruct
      - google/gemma-3-4b-it
      - google/gemma-3-12b-it
      - google/gemma-3-27b-it
    solver:
      - {kind: refine, steps: CRV}
      - {kind: refine, steps: CR}
      - {kind: refine, steps: RV}
      - {kind: refine, steps: R}
      - {kind: best_of_n, n: 5}
