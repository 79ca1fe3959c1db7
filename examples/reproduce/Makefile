# Rebuilds the tables of both papers, and the transfer table. From the project's root: make -j2 reproduce STUDIES=FOLDER
STUDIES ?= $(error give the folder of studies as STUDIES=FOLDER)
COHORTS ?= $(STUDIES)/../cohorts
OUT ?= out

.DELETE_ON_ERROR:
.SECONDARY:

matrix = $(STUDIES)/$1.gct.gz
study = $(call matrix,$1) -l $(STUDIES)/$1.cls
against = --test $(call matrix,$1) --test-labels $(STUDIES)/$1.cls
part = $(word $1,$(subst +, ,$*))
RUN = -q -j 1 -o /dev/null --summary $@
ON_GOLUB_TEST = -q -j 1 -o - | microsvm predict - $(call study,golub_test35) $(RUN)

# The chapter's Table 9.2, as STUDY+CLASSIFIER+GENES with the paper's gene counts, then some neighbouring counts.
TABLE_9_2 := golub+wv+50 golub+knn+10 golub+svm+40 \
	golub_bt27+wv+9 golub_bt27+knn+10 golub_bt27+svm+10 \
	shipp_dlbcl_fl+wv+30 shipp_dlbcl_fl+knn+200 shipp_dlbcl_fl+svm+250 \
	pomeroy_gl_md20+wv+3 pomeroy_gl_md20+knn+5 pomeroy_gl_md20+svm+100 \
	shipp_outcome+wv+12 shipp_outcome+knn+15 shipp_outcome+svm+100 \
	pomeroy_outcome+wv+6 pomeroy_outcome+knn+5 pomeroy_outcome+svm+50 \
	$(addprefix golub+svm+,10 20 30 50 60 80 160) $(addprefix shipp_dlbcl_fl+svm+,50 100 150 200 300 400 500)
REMOVED := 0 10 30 100 300 1000
PANG := shipp_dlbcl_fl golub pomeroy_outcome alon_colon vantveer shipp_outcome gordon

RESULTS := $(TABLE_9_2:%=$(OUT)/9.2/%.json) $(OUT)/9.4/ova.json $(OUT)/9.4/ap.json \
	$(foreach kernel,linear poly,$(REMOVED:%=$(OUT)/removed/%+$(kernel).json)) \
	$(PANG:%=$(OUT)/pang/%+all.json) $(PANG:%=$(OUT)/pang/%+poly.json)

TRANSFER := $(if $(wildcard $(COHORTS)/index.tsv),$(OUT)/transfer.md)

$(OUT)/tables.md: tables.py $(RESULTS) $(TRANSFER)
	python tables.py $(OUT) > $@
	$(if $(TRANSFER),cat $(TRANSFER) >> $@,@echo "There is no transfer table, since $(COHORTS) has no cohorts." >&2)

$(OUT)/transfer.md: transfer.py | $(OUT)/transfer
	python transfer.py $(COHORTS) $(OUT)/transfer > $@

$(RESULTS) $(OUT)/removed/ranking.tsv: | $(addprefix $(OUT)/,9.2 9.4 removed pang)
$(addprefix $(OUT)/,9.2 9.4 removed pang transfer):
	mkdir -p $@

SELECTION = --select $(if $(filter svm,$(call part,2)),radius-margin,s2n) --genes $(call part,3)

$(filter $(OUT)/9.2/golub+%,$(RESULTS)): $(OUT)/9.2/%.json: $(call matrix,golub_train)
	microsvm train $(call study,golub_train) --classifier $(call part,2) $(SELECTION) $(ON_GOLUB_TEST)

$(OUT)/9.2/%.json:
	microsvm loocv $(call study,$(call part,1)) --no-rebalance --classifier $(call part,2) $(SELECTION) $(RUN)

$(OUT)/9.4/%.json: $(call matrix,gcm_filtered190)
	microsvm loocv $(call study,gcm_filtered190) --no-rebalance --multiclass $* $(RUN)

$(OUT)/removed/ranking.tsv: $(call matrix,golub_train)
	microsvm select $(call study,golub_train) --method s2n -q -o $@

$(OUT)/removed/%.json: $(OUT)/removed/ranking.tsv
	awk -F '\t' 'NR > 1 + $(call part,1) { print $$2 }' $< | \
	microsvm train $(call study,golub_train) --gene-list - --kernel $(call part,2) $(ON_GOLUB_TEST)

# Pang's protocol: the fixed test set where there is one, else 10 x 10 folds.
DESIGN = $(if $(wildcard $(call matrix,$(call part,1)_test)), \
	$(call study,$(call part,1)_train) $(call against,$(call part,1)_test), \
	$(call study,$(call part,1)) --folds 10 --repeats 10)

$(OUT)/pang/%.json:
	microsvm compare $(strip $(DESIGN)) $(if $(filter poly,$(call part,2)),--classifiers svm --kernel poly,--classifiers knn,tree,svm,svmtree) $(RUN)
