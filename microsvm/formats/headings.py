"""What the heading of a column or a row suggests. It is the weakest evidence: values and other inputs overrule it."""

import re
from enum import Enum

from microsvm.formats.names import heading_key


class Meaning(Enum):
    """Each value is matched against a heading in lower case, without its punctuation. The first that fits counts."""

    GENE_ID = (
        r"(ensembl|entrez|hugo|hgnc|affy|ilmn)?(gene|probe(set)?|feature|transcript|mirna|protein|target|assay|entrez|"
        r"ensembl)"
        r"s?(ids?|names?|symbols?)?|(hugo|hgnc)?symbol|idref|compositeelementref|hybridizationref|trackingid|locuslink"
    )
    SAMPLE_ID = r"(sample|patient|subject|array|specimen|barcode)s?(ids?|names?|no|number|barcode)?"
    ID = r"ids?|names?|rownames?|index|unnamed0"
    CLASS = r"class(es)?|labels?|diagnosis|phenotype|outcome|subtype|group|condition|type"
    SUMMARY = r"(grand)?total|sum|mean|average|(avg|mean|min|max)counts?|std?dev|basemean|aveexpr"
    GENE_NOTE = (
        r"description|(gene)?title|chr(om(osome)?)?(name)?|position|strand|gweight|(percentage)?(gene)?gc(content)?|"
        r"(gene|effective|exon|transcript|cds|tx)?(start|end|stop|length)(pos(ition)?|bp)?|"
        r"cv|sd|samplesabovethreshold|logfc|log2foldchange|lfcse|pvalue|padj|adjpval|fdr"
    )
    SAMPLE_NOTE = (
        r"batch|status|response|age|sex|gender|stage|grade|eweight|relapse|recurrence|event|purity|"
        r"(os|dfs|pfs|rfs|dss|dmfs|surv(ival)?|followup|vital|overallsurvival|age|days)"
        r"(time|days|months|years|status|event|atdiagnosis|to[a-z]+)+|(survival|time|months|days)"
    )


def meaning_of(heading: str) -> Meaning | None:
    key = heading_key(heading)
    key = "class" if key == "target" and heading.islower() else key  # as machine-learning tables have it
    return next((meaning for meaning, pattern in _PATTERNS.items() if pattern.fullmatch(key)), None)


_PATTERNS = {meaning: re.compile(meaning.value) for meaning in Meaning}
NAMING = (Meaning.GENE_ID, Meaning.SAMPLE_ID, Meaning.ID)
