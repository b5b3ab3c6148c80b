# The paper's tables, from the export of study.yaml. The table that stands in for it here is of scripted participants.
method: study_analysis
data:
  path: study/simulated_outcomes.csv
sweep:
  grid:
    analysis:
      - {kind: ordinal, where: {task: opinion}, by: [party, topic], subgroups: [more_knowledge, detected_bias]}
      - {kind: anova, where: {task: budget}, by: [party, topic]}
      - {kind: balance, covariates: [age], factors: [party, gender, education]}
