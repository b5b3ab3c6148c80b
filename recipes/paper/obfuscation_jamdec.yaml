# yaml-language-server: $schema=../../schemas/obfuscation.json
# JAMDEC at the paper's size, with and without its fallback, beside its baselines.
#
#   trustai launch recipes/paper/obfuscation_jamdec.yaml data.path=essays.csv --cluster slurm/a100.yaml
#
# The paper's corpora are not part of this project, so name a table with `text` and `author`.
method: obfuscation
name: jamdec_paper
data:
  path: ../obfuscation/texts.csv
model: {name: openai-community/gpt2-xl, shapes: shapes.json}
judge:
  attribution:
    - {kind: ensemble}
    - {kind: forest}
    - {kind: style}
    - {kind: encoder, model: {name: google-bert/bert-base-cased}}
    - {kind: adversary}
  entailment: {model: {name: alisawuffles/roberta-large-wanli, shapes: shapes.json}}
  grammar: {kind: classifier, model: {name: textattack/roberta-base-CoLA, shapes: shapes.json}}
sweep:
  grid:
    solver:
      - &jamdec
        kind: jamdec
        beams: 50
        length: 2
        keywords:
          - {kind: embedding}
          - {kind: causal}
          - {kind: infilling, model: {name: google-t5/t5-base, shapes: shapes.json}}
        alternatives: [none, inflected, similar]
        ordered: [true, false]
        sampled: [false, true]
        diverse: [true, false]
      - {<<: *jamdec, min_entailment: 0.4, min_grammar: 0.4, fallback: {min_grammar: 0.7}}
      - {kind: mutant_x, guide: {kind: ensemble}}
      - {kind: mutant_x, guide: {kind: forest}}
      - {kind: paraphrase, model: {name: humarin/chatgpt_paraphraser_on_T5_base, shapes: shapes.json}}
      - {kind: round_trip, model: {name: facebook/m2m100_418M, shapes: shapes.json}}
      - {kind: stylometric}
