# Makes the sample data. Run it as `make sample-data`, with these Debian packages:
# r-bioc-multtest r-bioc-all r-cran-nmf r-bioc-annotate r-bioc-org.hs.eg.db r-bioc-degreport
suppressMessages({ library(multtest); library(ALL); library(org.Hs.eg.db) })
folder <- commandArgs(TRUE)[1]

# Every third sample of each class goes to the test set.
write_study <- function(name, values, descriptions, classes, sheet = NULL) {
  is_test <- ave(seq_along(classes), classes, FUN = seq_along) %% 3 == 0
  for (part in c("train", "test")) {
    chosen <- is_test == (part == "test")
    stem <- file.path(folder, paste0(name, "_", part))
    writeLines(c("#1.2", paste(nrow(values), sum(chosen), sep = "\t")), paste0(stem, ".gct"))
    table <- data.frame(Name = rownames(values), Description = descriptions, values[, chosen], check.names = FALSE)
    suppressWarnings(write.table(table, paste0(stem, ".gct"), append = TRUE, sep = "\t", quote = FALSE, row.names = FALSE))
    write.csv(data.frame(gene = rownames(values), values[, chosen], check.names = FALSE), paste0(stem, ".csv"), quote = FALSE, row.names = FALSE)
    # Named in order of first appearance, so that GenePattern and GSEA read the numbers alike.
    names <- unique(classes[chosen])
    writeLines(c(paste(sum(chosen), length(names), 1), paste("#", paste(names, collapse = " ")),
                 paste(match(classes[chosen], names) - 1, collapse = " ")), paste0(stem, ".cls"))
  }
  rows <- data.frame(sample = colnames(values), class = classes)
  write.csv(if (is.null(sheet)) rows else cbind(rows, sheet), file.path(folder, paste0(name, "_samples.csv")), quote = FALSE, row.names = FALSE)
}

data(golub)
dimnames(golub) <- list(golub.gnames[, 3], sprintf("G%02d", seq_len(ncol(golub))))
write_study("golub", golub, gsub('"', "", golub.gnames[, 2]), c("ALL", "AML")[golub.cl + 1])

data(ALL)
notes <- pData(ALL)
subtype <- ifelse(startsWith(as.character(notes$BT), "T"), "T-cell", sub("/", "-", as.character(notes$mol.biol)))
kept <- subtype %in% c("T-cell", "BCR-ABL", "NEG", "ALL1-AF4")
# Every fourth probe set, by position: the choice sees neither the labels nor the values.
values <- round(exprs(ALL)[seq(1, nrow(ALL), by = 4), kept], 2)
colnames(values) <- paste0("P", colnames(values))
sheet <- data.frame(lineage = substr(notes$BT, 1, 1), sex = notes$sex, age = notes$age)[kept, ]
write_study("chiaretti", values, "na", subtype[kept], sheet)

write_csv <- function(table, name) write.csv(table, file.path(folder, name), quote = FALSE, row.names = FALSE, na = "")

# Golub's lineages. NMF has the same arrays in another order and on another scale, so they are paired by correlation.
data(esGolub, package = "NMF")
shared <- intersect(rownames(golub), rownames(esGolub))
standard <- function(x) scale(t(scale(x[shared, ])))
likeness <- cor(t(standard(golub)), t(standard(log(pmax(exprs(esGolub), 100)))), use = "complete.obs")
twin <- max.col(likeness, "first")
stopifnot(!anyDuplicated(twin), esGolub$ALL.AML[twin] == c("ALL", "AML")[golub.cl + 1])
write_csv(data.frame(sample = colnames(golub), lineage = substr(esGolub$Cell[twin], 1, 1)), "golub_lineage.csv")

# Both maps go through Entrez ids, so that they spell a gene alike. A probe with several genes gets none.
write_map <- function(name, probes, keys, keytype) {
  found <- suppressMessages(select(org.Hs.eg.db, intersect(keys, keys(org.Hs.eg.db, keytype)), "SYMBOL", keytype))
  found <- found[!found[[1]] %in% found[[1]][duplicated(found[[1]])], ]
  write_csv(data.frame(probe = probes, symbol = found$SYMBOL[match(keys, found[[1]])]), paste0(name, "_map.csv"))
}
# Most of Golub's probe sets are named after a GenBank accession.
write_map("golub", rownames(golub), sub("_.*", "", rownames(golub)), "ACCNUM")
data(hgu95All, package = "annotate")
write_map("chiaretti", rownames(values), as.character(mget(rownames(values), hgu95All, ifnotfound = NA)), "ENTREZID")

# Read counts: every third sample and every fourth gene, by position. The slots are read without their packages.
data(humanGender, package = "DEGreport")
slots <- attributes(humanGender)
counts <- attr(attr(slots$assays, "data"), "listData")[[1]]
people <- seq(1, ncol(counts), by = 3)
counts <- counts[seq(1, nrow(counts), by = 4), people]
write_csv(data.frame(gene = rownames(counts), counts), "geuvadis_counts.csv")
sex <- tolower(attr(slots$colData, "listData")$group[people])
write_csv(data.frame(sample = colnames(counts), sex = sex), "geuvadis_samples.csv")
