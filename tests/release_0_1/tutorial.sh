# The commands of the tutorial of 0.1.0, as published. Scripts that follow it must keep working, so do not edit them.
microsvm sample-data data
microsvm inspect data/golub_train.gct
microsvm inspect data/golub_train.cls
microsvm permtest data/golub_train.gct -l data/golub_train.cls --method t -o genes.tsv --plot curves.png
cut -f 1,2,4,5,11,12 genes.tsv | sed -n 1,6p
microsvm loocv data/golub_train.gct -l data/golub_train.cls --select s2n --genes 50 --folds 5 \
    --permutations 99 --gene-stability stable.tsv -o heldout.tsv --summary heldout.json --report heldout.html
microsvm train data/golub_train.gct -l data/golub_train.cls --select s2n --genes 50 -o leukemia.model
microsvm predict leukemia.model data/golub_test.gct --min-confidence 0.9
microsvm loocv data/golub_train.gct -l data/golub_train.cls --normalize gene-z --select rfe --genes 20 --folds 5 -o panel.tsv
microsvm train data/golub_train.gct -l data/golub_train.cls --normalize gene-z --select rfe --genes 20 -o panel.model
microsvm inspect panel.model --list genes | cut -f 1 > panel_genes.txt
awk -F , 'NR == FNR { wanted[$1]; next } $1 in wanted' panel_genes.txt data/golub_test.csv > panel.csv
microsvm predict panel.model panel.csv
microsvm compare data/chiaretti_train.csv -l data/chiaretti_samples.csv --folds 5 --plot compare.png
microsvm svmtree data/chiaretti_train.csv -l data/chiaretti_samples.csv > leaves.tsv
microsvm loocv data/chiaretti_train.csv -l data/chiaretti_samples.csv --classes BCR-ABL,NEG \
    --learning-curve curve.tsv -o /dev/null
