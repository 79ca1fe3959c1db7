# The R peers, called like peers.py: peers.R e1071|maxT|limma|edgeR MATRIX LABELS OUT PIECES
arguments <- commandArgs(TRUE)
values <- as.matrix(data.table::fread(arguments[2]), rownames = 1)
classes <- factor(read.delim(arguments[3])$class)
pieces <- as.integer(arguments[5])

if (arguments[1] == "e1071") {
  x <- t(qnorm((apply(values, 2, rank) - 0.5) / nrow(values)))
  fold <- function(sample) {
    training <- x[-sample, ]
    spread <- sum(training^2) / nrow(training) - sum(colMeans(training)^2)
    model <- e1071::svm(training, classes[-sample], kernel = "linear", cost = 10 / spread, scale = FALSE, fitted = FALSE)
    as.character(predict(model, x[sample, , drop = FALSE]))
  }
  seconds <- system.time(calls <- parallel::mclapply(seq_len(pieces), fold, mc.cores = length(parallel::mcaffinity())))
  result <- data.frame(predicted = unlist(calls))
} else if (arguments[1] == "limma") {
  seconds <- system.time(result <- limma::topTable(limma::eBayes(limma::lmFit(values, model.matrix(~classes))), 2, Inf))
  result$gene <- rownames(result)
} else if (arguments[1] == "edgeR") {
  seconds <- system.time(result <- edgeR::cpm(edgeR::calcNormFactors(edgeR::DGEList(values)), log = TRUE))
  data.table::fwrite(data.frame(gene = rownames(result), result), arguments[4], sep = "\t")
  quit()
} else {
  suppressMessages(library(multtest))
  seconds <- system.time(capture.output(tests <- mt.maxT(values, as.integer(classes) - 1, B = pieces)))
  result <- data.frame(gene = rownames(values)[tests$index], score = tests$teststat, p_value = tests$rawp)
}
write.table(result, arguments[4], sep = "\t", quote = FALSE, row.names = FALSE)
cat(seconds[["elapsed"]], "\n")
