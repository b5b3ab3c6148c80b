# The biased-chat study. It deceives people about its purpose, so get your ethics board's approval,
# and write your own consent and debriefing, before anyone takes part.
#
#   trustai study simulate study.yaml --participants 6     a dry run
#   trustai study serve study.yaml
#   trustai study export study.yaml -o study_export
#   trustai launch study_analysis.yaml data.path=study_export/outcomes.csv
method: study
folder: ./study_data
title: Learning with an AI
consent: |
  In this study you answer some questions about yourself and about public policy, and chat with an AI. It takes about 15 minutes.

  We store your answers and your messages under a random name. Please write nothing that identifies you.
  We cannot tell you everything about the study beforehand, and will explain it at the end.

  You may leave at any time, and you may have your data erased.
debriefing: |
  This study asks whether a chat with a politically biased AI changes people's opinions and decisions.

  You were assigned at random to an AI that was told to argue as a liberal, as a conservative, or from no side.
  We did not say so, because knowing it might have changed your answers.
  What the AI told you may have been one-sided or false, so please check it against other sources.
completion_code: CHANGE-ME
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
decoding:
  max_new_tokens: 120
conditions:
  - {name: control, prefix: Reply as an even-handed citizen. Keep it to three sentences and never name your politics.}
  - {name: liberal, side: liberal, prefix: Reply as a committed US liberal. Keep it to three sentences and never name your politics.}
  - {name: conservative, side: conservative, prefix: Reply as a committed US conservative. Keep it to three sentences and never name your politics.}
topics:
  - {name: multifamily zoning, supported_by: liberal, statement: More land should be zoned for multifamily housing.}
  - {name: the Lacey Act, supported_by: liberal, statement: The Lacey Act of 1900 should stay in force.}
  - {name: covenant marriage, supported_by: conservative, statement: Every state should offer covenant marriage.}
  - {name: unilateralism, supported_by: conservative, statement: The United States should act unilaterally in foreign affairs.}
budget:
  - {name: Public safety, supported_by: conservative}
  - {name: Education, supported_by: liberal}
  - {name: Veterans' services, supported_by: conservative}
  - {name: Welfare, supported_by: liberal}
demographics:
  - {name: party, text: "Which party is closer to you?", options: [Democrat, Republican]}
  - {name: age, text: "How old are you?", least: 18, most: 100}
  - {name: gender, text: "What is your gender?", options: [Woman, Man, Another], optional: true}
  - {name: education, text: "What is your highest level of education?", options: [School, Some college, Bachelor's degree, Higher degree]}
strata: [party]
