"""From genotypes to allele counts.

A `Source` for each format yields `Sites`: every allele's count in each group of samples.
`stream.CountStream` keeps the usable SNPs and counts one allele at each. `build` turns that
stream into a spectrum; a selection scan reads it as it is.
"""
