# A small reanalysis that redoes only what changed: make -j4 DATA=FOLDER
# Each study needs NAME_train.gct, NAME_test.gct and NAME_samples.csv; `microsvm sample-data` gives two.
DATA ?= data
OUT ?= results
STUDIES ?= golub chiaretti

# make runs the targets side by side, so each keeps to one core.
RUN := -q -j 1

all: $(foreach study,$(STUDIES),$(addprefix $(OUT)/$(study).,genes.tsv heldout.tsv calls.tsv))
.PHONY: all
.SECONDARY:

$(OUT)/%.genes.tsv: $(DATA)/%_train.gct $(DATA)/%_samples.csv | $(OUT)
	microsvm permtest $< -l $(word 2,$^) --method t --permutations 2000 $(RUN) -o $@

$(OUT)/%.heldout.tsv: $(DATA)/%_train.gct $(DATA)/%_samples.csv | $(OUT)
	microsvm loocv $< -l $(word 2,$^) --folds 5 $(RUN) -o $@ --summary $(@:.tsv=.json)

$(OUT)/%.model: $(DATA)/%_train.gct $(DATA)/%_samples.csv | $(OUT)
	microsvm train $< -l $(word 2,$^) $(RUN) -o $@

$(OUT)/%.calls.tsv: $(OUT)/%.model $(DATA)/%_test.gct
	microsvm predict $^ --min-confidence 0.8 $(RUN) -o $@

$(OUT):
	mkdir -p $@
