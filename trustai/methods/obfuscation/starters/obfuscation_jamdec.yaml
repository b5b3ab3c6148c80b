# JAMDEC beside two baselines, on short texts in three made-up voices. It runs on two CPU cores.
method: obfuscation
data:
  path: obfuscation/texts.csv
corpus:
  training: 0.65
model:
  name: openai-community/gpt2
judge:
  attribution: [{kind: ensemble}, {kind: style}]
  grammar: {kind: likelihood}
sweep:
  grid:
    solver:
      - {kind: unchanged}
      - {kind: jamdec}
      - {kind: jamdec, choose: style}
      - {kind: stylometric}
      - {kind: mutant_x}
