"""Finding the rank: from a spectrum, by a ladder of trial ranks, by adding terms, or by a scan."""
