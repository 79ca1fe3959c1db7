# The example of the Python page of 0.1.0, as published. It must keep working, so do not edit it.
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from microsvm import GeneSelector, RankNormalizer, SVMClassifier, read_study

training = read_study("data/golub_train.gct", "data/golub_train.cls")
new = read_study("data/golub_test.gct")
assert new.genes == training.genes

model = SVMClassifier(select="s2n", genes=50).fit(training.X, training.y)
print(model.predict(new.X), model.confidence(new.X))

pipeline = make_pipeline(RankNormalizer(), GeneSelector(genes=50), SVMClassifier(normalize="none"))
print(cross_val_score(pipeline, training.X, training.y, cv=4).mean())
