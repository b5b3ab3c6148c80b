"""Two audits of a model in politics. A neutrality audit can hold a questionnaire, so they are one package."""
