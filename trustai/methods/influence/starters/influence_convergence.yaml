# The paper's Figure 2.2: the squared error of influence falls as 1/n, on its contaminated simulations.
method: influence
data: {kind: simulation}
analysis: {kind: convergence}
sweep:
  zip:
    model:
      - {kind: linear, ridge: 0.001}
      - {kind: logistic}
    analysis.sizes:
      - [200, 500, 1200, 3500, 10000]
      - [500, 1000, 2000, 4000, 8000]
