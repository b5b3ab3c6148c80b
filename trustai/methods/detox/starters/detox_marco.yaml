# MaRCo, with experts trained on two small corpora of made-up rude and mild remarks. It runs on two CPU cores.
method: detox
data:
  path: detox/texts.csv
model:
  name: facebook/bart-base
solver:
  kind: marco
  expert: {train: {path: detox/mild.csv}}
  anti_expert: {train: {path: detox/rude.csv}}
  training: {epochs: 6, batch_size: 16}
sweep:
  grid:
    solver.threshold: [1.2, 2.0, 3.0]
