"""Maximum likelihood: EM, its starts and repairs, and the choice of the model.

`fit` is the entry point. It draws a subset of the rows (`subset`, `table`), looks for the best mixture on it
(`search`, `starts`, `moves`, `covariance`), and finishes with EM on all rows (`driver`, `expect`). These
terms are used throughout:

- A row's *responsibilities* are its probabilities of belonging to each component.
- A component is held either as *statistics*, which are sums over its rows, or as the *coefficients* of its
  log-density. The E step turns coefficients into statistics, and the M step turns them back. See `families`.
- A *gain* or *loss* is a change in the mean log-likelihood per row. Its unit is the nat.
- *Blur* is the variance that is added to a value because it was rounded when recorded. See `recording`.
"""
