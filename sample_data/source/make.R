# Makes the sample data from Debian's r-bioc-multtest and r-bioc-all. Run it as `make sample-data`.
suppressMessages({ library(multtest); library(ALL) })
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
