"""An experiment's features, for the benchmarks that need them."""

import kinhash


def prepared_views(experiment, folder):
    """Return the views, the data and the first seed's split."""
    data, views = experiment.load(folder), []
    for name in experiment.views:
        described = kinhash.descriptor(name).fit(data.images[: data.n_train]).transform(data.images)
        views.append(experiment.prepared(described, data.n_train))
    return views, data, experiment.split(data, 0)
