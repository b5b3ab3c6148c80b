# Would the effect of a training course on earnings survive dropping a few rows? The trial is simulated.
# The sweep also asks which rows matter most to three people's predicted earnings.
method: influence
data:
  path: influence/trial.csv
  columns: {target: earnings, categorical: [region]}
model: {kind: linear, errors: robust}
queries: {rows: [0, 1, 2], measure: prediction}
sweep:
  grid:
    analysis:
      - {kind: robustness, coefficient: trained}
      - {kind: points, top: 3}
