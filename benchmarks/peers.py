"""What a user would write instead, with pandas, SciPy and scikit-learn, at its fair best.

    peers.py TASK MATRIX LABELS OUT [PIECES]

Resampling tasks do only the first PIECES folds or permutations, and print the seconds that those took, so
that the whole can be scaled. Each task imports only what it needs. Folds run in threads on every core:
libsvm releases the interpreter lock, and threads spare the workers an import and a copy of the matrix.
"""

import sys
import time

import numpy as np
import pandas as pd

C = 10


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def ranked(frame):
    from scipy.special import ndtri
    from scipy.stats import rankdata

    return ndtri((rankdata(np.ascontiguousarray(frame.to_numpy().T), axis=1) - 0.5) / len(frame))


def spread(X):
    """The mean squared norm after centring. Dividing C by it equals scaling the samples."""
    mean = X.mean(axis=0)
    return np.einsum("ij,ij->", X, X) / len(X) - mean @ mean


def resample(function, pieces):
    from joblib import Parallel, delayed
    from threadpoolctl import threadpool_limits

    start = time.perf_counter()
    with threadpool_limits(1):
        results = Parallel(n_jobs=-1, prefer="threads")(delayed(function)(piece) for piece in pieces)
    print(time.perf_counter() - start)
    return results


def leave_one_out(X, y, pieces, call):
    def fold(sample):
        training = np.arange(len(y)) != sample
        return call(X[training], y[training], X[sample : sample + 1])[0]

    return resample(fold, range(pieces))


def linear_svc(X, y):
    from sklearn.svm import SVC

    return SVC(kernel="linear", C=C / spread(X)).fit(X, y)


def svc(X, y, pieces):
    return leave_one_out(X, y, pieces, lambda X, y, new: linear_svc(X, y).predict(new))


def liblinear(X, y, pieces):
    from sklearn.svm import LinearSVC

    def call(X, y, new):
        mean = X.mean(axis=0)
        X -= mean
        return LinearSVC(C=C / spread(X), loss="hinge", random_state=0).fit(X, y).predict(new - mean)

    return leave_one_out(X, y, pieces, call)


def intelex(X, y, pieces):
    from sklearnex.svm import SVC

    def call(X, y, new):
        return SVC(kernel="linear", C=C / spread(X), n_jobs=1).fit(X, y).predict(new)

    return leave_one_out(X, y, pieces, call)


def floor(X, y, pieces):
    from sklearn.svm import SVC

    X = X - X.mean(axis=0)
    gram = X @ X.T

    def fold(sample):
        training = np.delete(np.arange(len(y)), sample)
        block = gram[np.ix_(training, training)]
        model = SVC(kernel="precomputed", C=C / (block.diagonal().mean() - block.mean())).fit(block, y[training])
        return model.predict(gram[None, sample, training])[0]

    return resample(fold, range(pieces))


def kbest(X, y, pieces):
    from sklearn.feature_selection import SelectKBest

    def call(X, y, new):
        selector = SelectKBest(k=50).fit(X, y)
        return linear_svc(selector.transform(X), y).predict(selector.transform(new))

    return leave_one_out(X, y, pieces, call)


def rfe(X, y, pieces):
    def call(X, y, new):
        while (genes := X.shape[1]) > 50:
            weights = np.abs(linear_svc(X, y).coef_[0])
            kept = np.sort(np.argsort(weights)[min(genes // 10, genes - 50) :])
            X, new = X.take(kept, axis=1), new.take(kept, axis=1)
        return linear_svc(X, y).predict(new)

    return leave_one_out(X, y, pieces, call)


def poly(X, y, pieces):
    """On the folds that microsvm saved beside the matrix."""
    from sklearn.svm import SVC

    table = pd.read_csv(sys.argv[2] + ".folds", sep="\t")
    folds = table["fold"].to_numpy().reshape(-1, len(y))
    predicted = np.empty(folds.shape, dtype=object)

    def fold(piece):
        held_out = folds[piece // 10] == piece % 10 + 1
        training = X[~held_out]
        mean = training.mean(axis=0)
        training -= mean
        model = SVC(kernel="poly", degree=2, coef0=1, gamma=1 / spread(training), C=C).fit(training, y[~held_out])
        predicted[piece // 10, held_out] = model.predict(X[held_out] - mean)

    resample(fold, range(pieces))
    return predicted[: pieces // 10].ravel()


def shuffles(X, y, pieces):
    from joblib import parallel_config
    from sklearn.model_selection import StratifiedKFold, permutation_test_score
    from sklearn.svm import SVC

    start = time.perf_counter()
    with parallel_config(backend="threading"):
        model, folds = (
            SVC(kernel="linear", C=C / spread(X)),
            StratifiedKFold(10, shuffle=True, random_state=0),
        )
        score, _, _ = permutation_test_score(
            model, X, y, cv=folds, n_permutations=pieces - 1, n_jobs=-1, scoring="balanced_accuracy"
        )
    print(time.perf_counter() - start)
    return [score]


def held_out_scores(X, y):
    from sklearn.model_selection import cross_val_predict
    from sklearn.svm import SVC

    return cross_val_predict(SVC(kernel="linear", C=C / spread(X)), X, y, cv=10, method="decision_function")


def sensitivity(X, y, pieces):
    def call(X, y, new):
        threshold = np.quantile(held_out_scores(X, y)[y == max(y)], 0.1)
        return np.unique(y)[(linear_svc(X, y).decision_function(new) > threshold).astype(int)]

    return leave_one_out(X, y, pieces, call)


def covariates(X, y, pieces):
    from sklearn.linear_model import LogisticRegression

    def call(X, y, new):
        joint = LogisticRegression().fit(np.column_stack([X[:, 0], held_out_scores(X[:, 1:], y)]), y)
        return joint.predict(np.column_stack([new[:, 0], linear_svc(X[:, 1:], y).decision_function(new[:, 1:])]))

    return leave_one_out(np.column_stack([read(sys.argv[3])["age"], X]), y, pieces, call)


def pam(X, y, pieces):
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import NearestCentroid

    def call(X, y, new):
        search = GridSearchCV(NearestCentroid(priors="empirical"), {"shrink_threshold": np.linspace(0.01, 4, 20)})
        return search.fit(X, y).predict(new)

    return leave_one_out(X, y, pieces, call)


def forest(X, y, pieces):
    from sklearn.ensemble import RandomForestClassifier

    return leave_one_out(X, y, pieces, lambda X, y, new: RandomForestClassifier(500).fit(X, y).predict(new))


def panel(X, y, pieces):
    from scipy.stats import rankdata
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.feature_selection import SelectKBest

    def call(X, y, new):
        selector = SelectKBest(k=20).fit(X, y)
        old, new = (rankdata(selector.transform(part), axis=1) for part in (X, new))
        return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.8).fit(old, y).predict(new)

    return leave_one_out(X, y, pieces, call)


def batch(X, y, pieces):
    def call(X, y, new):
        for site in np.unique(X[:, 0]):
            mean = X[X[:, 0] == site, 1:].mean(axis=0)
            X[X[:, 0] == site, 1:] -= mean
            new = new - np.append(0, mean) * (new[0, 0] == site)
        return linear_svc(X[:, 1:], y).predict(new[:, 1:])

    return leave_one_out(np.column_stack([read(sys.argv[3])["part"], X]), y, pieces, call)


def leave_out(X, y, pieces):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
    from sklearn.svm import SVC

    model = CalibratedClassifierCV(SVC(kernel="linear", C=C / spread(X)), ensemble=False)
    return cross_val_predict(model, X, y, groups=read(sys.argv[3])["part"], cv=LeaveOneGroupOut(), n_jobs=-1)


def qc(X, y, pieces):
    from sklearn.decomposition import PCA

    PCA(5).fit_transform(X)
    return y[(np.corrcoef(X) - np.eye(len(X))).argmax(axis=1)]


def main(task, matrix, labels, out, pieces="0"):
    frame = read(matrix)
    if task == "normalize":
        pd.DataFrame(ranked(frame).T, frame.index, frame.columns).to_csv(out, sep="\t")
        return
    if task in ("predict", "explain"):
        import joblib

        genes, pipeline = joblib.load(labels)
        values = pipeline[:-1].transform(frame.loc[genes])
        results = pipeline[-1].predict(values)
        if task == "explain":
            parts = pd.DataFrame((values - values.mean(axis=0)) * pipeline[-1].coef_, frame.columns, genes)
            pd.concat({name: row[row.abs().nlargest(10).index] for name, row in parts.iterrows()}).to_csv(f"{out}.why")
    elif task == "train":
        import joblib
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer
        from sklearn.svm import LinearSVC

        # SVC's hyperplane in a LinearSVC, which predicts with one product instead of one for each support vector.
        fitted, plane = linear_svc(ranked(frame), read(labels)["class"].to_numpy()), LinearSVC()
        plane.coef_, plane.intercept_, plane.classes_ = fitted.coef_, fitted.intercept_, fitted.classes_
        joblib.dump((frame.index, make_pipeline(FunctionTransformer(ranked).fit(frame), plane)), out)
        return
    else:
        results = globals()[task](ranked(frame), read(labels)["class"].to_numpy(), int(pieces))
    pd.Series(results, name="predicted").to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
