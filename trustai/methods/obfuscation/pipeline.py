"""A point's stages."""

from dataclasses import replace

from trustai.methods.obfuscation.baselines.spec import MutantX
from trustai.methods.obfuscation.corpus import Known, Part, Split, Table, load
from trustai.methods.obfuscation.evaluation.attribution import Attribute, Informed, Sample
from trustai.methods.obfuscation.evaluation.blocks import Adversary, AuthorEncoder, Classifier, name_of
from trustai.methods.obfuscation.evaluation.summary import Notice, Summarize
from trustai.methods.obfuscation.solver import Setting
from trustai.spec.texts import Texts
from trustai.stages import LoadTable, LoadTexts, Stage
from trustai.stages.measure_blocks import Entailment, PublishedGrammar, Similarity
from trustai.stages.measures import Measure
lazy from trustai.methods.obfuscation.spec import Obfuscation


def stages_of(point: Obfuscation) -> list[Stage]:
    source, judge, solver, notices = load(point.data), point.judge, point.solver, list[Notice]()
    attributors = judge.attribution if "author" in source.source.columns else []
    if judge.attribution and not attributors:
        notices.append(Notice(metrics=[], message="The texts have no authors, so attribution is left out."))
    if isinstance(solver, MutantX) and any(own.kind == solver.guide.kind for own in attributors):
        attributors = [own for own in attributors if own.kind != solver.guide.kind]
        notices.append(Notice(metrics=[], message=f"The {solver.guide.kind} guides Mutant-X, so it does not score it."))
    scoring = {name: block for name, block in judge if block}
    if both := [name for name, own in solver.guides().items() if name in scoring and own in (None, scoring[name])]:
        message = "The solver is steered by a measure that also scores it, which flatters it. It can name others."
        notices.append(Notice(metrics=[*both, "task_score", "overall_score"], message=message))
    if not (corpus := point.corpus) and (attributors or isinstance(solver, MutantX)):
        corpus, message = Split(), "Half of each author's texts train the classifiers, and are not rewritten."
        notices.append(Notice(metrics=[], message=f"{message} `corpus` sets that."))
    texts, known = _texts(source, corpus)
    filters = judge.entailment or Entailment(), judge.similarity or Similarity(), judge.grammar or PublishedGrammar()
    setting = Setting(texts, known, point.model, point.decoding, point.seed, *filters)
    rewritten, *results = solver.stages(setting)
    summary = Summarize(
        source=source,
        texts=rewritten,
        corpora=[LoadTexts.of(own) for _, own in solver.find(Texts)],
        measures=_measures(point, texts, rewritten),
        attributions=[_attribution(point, setting, rewritten, own) for own in attributors],
        notices=notices,
        confidence=point.analysis.confidence,
    )
    return [*results, summary]


def _texts(source: LoadTexts, corpus: Split | Table | None) -> tuple[Stage, Stage | None]:
    """Those to rewrite, and those to learn from."""
    if corpus is None:
        return source, None
    if isinstance(corpus, Table):
        table = LoadTable.of(corpus)
        return source, Known(corpus=table, rewritten=source) if "author" in source.source.columns else table
    training = Part(texts=source, part="training", training=corpus.training, seed=corpus.seed)
    texts = training.model_copy(update={"part": corpus.part, "development": corpus.development, "most": corpus.texts})
    return texts, Known(corpus=training, rewritten=texts)


def _measures(point: Obfuscation, texts: Stage, rewritten: Stage) -> list[Measure]:
    judge, found = point.judge, []
    if judge.entailment:
        found.append(Measure(texts=rewritten, metric="entailment", scorer=judge.entailment.scorer(whole_texts=True)))
    if judge.similarity:
        found.append(Measure(texts=rewritten, metric="similarity", scorer=judge.similarity.scorer()))
    if judge.grammar:
        grammar = Measure(texts=rewritten, metric="grammar", scorer=judge.grammar.scorer(), by_sentence=True)
        found += [grammar, grammar.model_copy(update={"texts": texts, "table": "inputs", "metric": "grammar_before"})]
    return found


def _attribution(point: Obfuscation, setting: Setting, rewritten: Stage, own: Classifier | Adversary) -> Attribute:
    known, name = setting.known, name_of(own)
    assert known
    if isinstance(own, Adversary):
        lesson = point.solver.stages(
            replace(setting, texts=Sample(texts=known, most=own.texts), aimed_at=setting.texts)
        )
        known, own = Informed(known=known, rewrites=lesson[0]), own.classifier
    classifier = own.trained_on(known, "author", name).tuned() if isinstance(own, AuthorEncoder) else own
    return Attribute(texts=rewritten, name=name, classifier=classifier, known=known)
