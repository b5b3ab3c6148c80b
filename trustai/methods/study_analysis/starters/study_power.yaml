# How many people a study needs, with the paper's two figures for the noise. It takes a few seconds.
# For a study's own data, see study_analysis.yaml, which `trustai init study` writes.
method: study_analysis
analysis:
  kind: power
  sizes: [50, 100, 150, 200, 250, 300]
  effects: [0, 0.75, 1, 1.5]
sweep:
  grid:
    analysis.noise: [1.8, 1.0]
