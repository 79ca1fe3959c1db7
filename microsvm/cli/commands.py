"""The commands, and what their help says."""

from microsvm.cli.command import command
from microsvm.workflows.common import options

COMMANDS = [
    command(
        "qc",
        options.QcOptions,
        "Look for failed arrays, copies, wrong labels and batches.",
        """Look for failed arrays, other tissues, copies, wrong labels and batch effects. Run it first.

        Columns: sample, class, brightness or depth, zeros, gaps, likeness, pc1 to pc5, nearest, nearest_correlation
        and flag, which is empty for a sound sample. Check a doubted label against the records: dropping such
        samples makes any later estimate of accuracy optimistic.

        \b
        Example:
          microsvm qc study.gct -l samples.csv --report qc.html -o qc.tsv
        """,
    ),
    command(
        "normalize",
        options.NormalizeOptions,
        "Normalise a matrix, or convert it to another format.",
        """Normalise a matrix, or with --normalize none convert it to another format.

        The other commands normalise by themselves, from training samples alone, so give them the original file.

        \b
        Example:
          microsvm normalize raw.gct --normalize clip,filter,log2 -o logged.gct
        """,
    ),
    command(
        "select",
        options.SelectOptions,
        "Rank the genes that tell the classes apart.",
        """Rank the genes that tell the classes apart.

        Columns: rank, gene, description, score, class, and last selected_on, a fingerprint of the samples. The
        table can be given to --gene-list. To estimate accuracy, use loocv --select, which selects in each fold.

        \b
        Example:
          microsvm select train.gct -l train.cls --method rfe --genes 40 -o panel.tsv
        """,
    ),
    command(
        "permtest",
        options.PermtestOptions,
        "Test each gene against shuffled labels.",
        """Test each gene against shuffled labels; with more than two classes, each class against the rest.

        'significant' means a false discovery rate under 5%. 'above_curve' is the chapter's rule, which
        controls no error rate and usually passes far more genes.

        \b
        Example:
          microsvm permtest study.gct -l study.cls --method t -o genes.tsv --plot curves.png
        """,
    ),
    command(
        "train",
        options.TrainOptions,
        "Fit a classifier and save it as a model.",
        """Fit a classifier on all the samples, and save it as a model for predict.

        To learn how accurate it is, run loocv with the same options. For a model that needs only a few
        genes, on any scale, add --panel. With --gene-map, the model keeps its genes' symbols for other platforms.

        \b
        Example:
          microsvm train train.gct -l train.cls -o leukemia.model
        """,
        to_stdout=None,
    ),
    command(
        "predict",
        options.PredictOptions,
        "Call new samples with a saved model.",
        """Call new samples with a saved model. With their true classes (-l), also say how accurate it was.

        Columns: sample, predicted, call (the class, or no-call), score, confidence (the chance that predicted is
        right), tier, flag (in-training or outlier), observed (the share of the model's weight that has values) and
        prob_<class>. For up to six samples, --report is a page for each.
        For another platform, give --gene-map for each side whose ids are not gene symbols.

        \b
        Example:
          microsvm predict leukemia.model patients.gct --min-confidence 0.9 -o calls.tsv
        """,
        arguments="model expression",
    ),
    command(
        "loocv",
        options.LoocvOptions,
        "Estimate accuracy by cross-validation.",
        """Estimate accuracy by leave-one-out or k-fold cross-validation.

        Normalisation, gene selection and tuning are redone in every fold. The table has each sample's held-out
        call, in the columns of predict, with its fold. For several studies, give each one's matrix and
        --leave-out file.

        \b
        Example:
          microsvm loocv study.gct -l study.cls --select s2n --genes 50 --report study.html
        """,
    ),
    command(
        "svmtree",
        options.SvmtreeOptions,
        "Grow a tree of SVMs, and show the subgroups in its leaves.",
        """Grow Pang's tree of SVMs, draw it, and list each sample's leaves.

        Columns: sample, class, leaf (the end node that the sample is routed to), leaves (that one, and any
        that borrowed it), the leaf's stability and verdict, stays and missed (how often the sample, when left
        out, joined its leaf and was miscalled) and alone (why it is nearly alone, if it is).

        The tree treats classes alike, whatever their sizes. Its -C is 0.5 by default. To learn how accurate
        it is, run loocv --classifier svmtree.

        \b
        Example:
          microsvm svmtree study.gct -l study.cls -o tree.model --plot tree.png > leaves.tsv
        """,
        to_stdout="table",
    ),
    command(
        "compare",
        options.CompareOptions,
        "Compare classifiers on the same folds or test set.",
        """Run classifiers on identical folds or on one test set, and say which differences are more than noise.

        p_value is that of a paired test against the best classifier, adjusted for all the pairs. The best of
        several has luck on its side, so report them all.

        \b
        Example:
          microsvm compare study.gct -l study.cls --classifiers svm,svmtree,knn --folds 10 --repeats 10
        """,
    ),
    command(
        "inspect",
        options.InspectOptions,
        "Say what an expression file, a label file or a model holds.",
        """Say what an expression file, a label file or a model holds.

        \b
        Example:
          microsvm inspect GSE68951_series_matrix.txt.gz
          microsvm inspect leukemia.model --list genes
        """,
        arguments="file",
    ),
]
