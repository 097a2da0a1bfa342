"""The sizes that bound what a fit costs."""

MOST_ROWS = 12_000  # unlabelled ones, that a fit looks at
MOST_LABELS = 30_000  # more are sampled, as are pairs past half as many of each kind
FEW_ROWS = 2048  # for any step whose cost is the square of its rows, or that is often repeated
FEW_LANDMARKS = 400  # for the small kernel models that steer the main one
MOST_AXES = 256
ROWS_IN_CACHE = 256  # their products with a few rows fit in the processor's cache
ENOUGH_TO_JUDGE = 500  # held-out labels and pairs, or random rows to compare them with
