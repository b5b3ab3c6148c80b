# yaml-language-server: $schema=../../schemas/obfuscation.json
# StyleRemix at the paper's size: a teacher writes all 16 style sets, and Llama 3 8B learns an adapter from each.
#
#   trustai launch recipes/paper/obfuscation_styleremix.yaml data.path=speeches.csv \
#     solver.teacher.sources.path=paragraphs.csv --cluster slurm/a100.yaml
#
# The paper has 1,500 source paragraphs. Llama is gated: accept its terms and set HF_TOKEN. The teacher needs OPENAI_API_KEY.
method: obfuscation
name: styleremix_paper
data:
  path: ../obfuscation/texts.csv
model: {name: meta-llama/Meta-Llama-3-8B, shapes: shapes.json}
solver:
  kind: styleremix
  prompt: styleremix_prompt.txt
  teacher:
    model: {backend: openai, name: gpt-4-turbo, api: {max_total_tokens: 10000000}}
    sources: {path: ../obfuscation/sources.csv}
  classifiers:
    - {measure: formality, label: 1, model: {name: s-nlp/roberta-base-formality-ranker, shapes: shapes.json}}
  classifier:
    model: {name: FacebookAI/roberta-large, shapes: shapes.json}
    training: {learning_rate: 1.0e-5}
judge:
  attribution:
    - {kind: encoder, model: {name: FacebookAI/roberta-large, shapes: shapes.json}, training: {learning_rate: 1.0e-5}}
    - {kind: style}
  grammar: {kind: classifier, model: {name: textattack/roberta-base-CoLA, shapes: shapes.json}}
sweep:
  grid:
    solver.mixing: [sequential, merge, lorahub]
    solver.moves: [1, 2, 3, 4]
