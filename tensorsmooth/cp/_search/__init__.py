"""From a first fit to a status: weigh the evidence, try the moves that it calls for, and repeat."""
