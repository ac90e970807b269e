"""Each routine gives what SciPy or scikit-learn gives, on seeded random inputs."""

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse, stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score

from demosmith.numerics import clustering, distributions, neighbours, order, series
from demosmith.numerics.least_squares import non_negative_fit
from demosmith.numerics.matching import maximum_matching


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(1,), (2, 3), (15,), (16, 1), (17, 4), (100, 2, 3), (50, 0)])
@pytest.mark.parametrize("layout", "CF")
def test_filters_along_time(rng, shape, layout):
    values = np.asarray(rng.random(shape), order=layout)
    for frames in (0.7, 1.8, 30):
        expected = ndimage.gaussian_filter1d(values, frames, axis=0, truncate=3)
        np.testing.assert_allclose(series.smoothed(values, frames), expected, atol=1e-12)
    for before, after in ((0, 0), (0, 5), (3, 3), (40, 1)):
        size = before + after + 1
        expected = ndimage.maximum_filter1d(values, size, axis=0, mode="constant", origin=before - size // 2)
        np.testing.assert_array_equal(series.running_max(values, before, after), expected)
    np.testing.assert_array_equal(series.running_sum(values)[1:], np.cumsum(values, axis=0))


def test_a_running_sum_counts_true_values_and_keeps_double_precision():
    assert series.running_sum(np.ones(300, bool))[-1] == 300
    assert series.running_sum(np.array([2**24, 1], np.float32))[-1] == 2**24 + 1


def test_runs(rng):
    for mask in rng.random((50, 9)) < 0.5:
        assert series.runs(mask) == [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]


@pytest.mark.parametrize("count", [1, 2, 7, 12])
def test_order_statistics(rng, count):
    values = rng.integers(5, size=(count, 3)) / 3
    for share in (0, 0.25, 0.5, 0.9, 1):
        np.testing.assert_allclose(order.quantile(values, share), np.quantile(values, share, axis=0))
    np.testing.assert_array_equal(order.ranks(values[:, 0]), stats.rankdata(values[:, 0]))


@pytest.mark.parametrize("kind", ["random", "smooth", "repeated", "zero"])
def test_non_negative_least_squares(rng, kind):
    for _ in range(30):
        inputs = rng.normal(size=(80, 20)) * 10.0 ** rng.integers(-4, 4, 20 if kind == "random" else 1)
        if kind == "smooth":
            inputs = ndimage.gaussian_filter1d(inputs, 4, axis=1)
        inputs[:, 5:8] = {"repeated": inputs[:, :1], "zero": 0}.get(kind, inputs[:, 5:8])
        outputs = inputs @ rng.normal(size=20) + rng.normal(size=80) * inputs.std()
        weights = non_negative_fit(inputs, outputs)
        assert weights.min() >= 0
        assert np.linalg.norm(inputs @ weights - outputs) <= optimize.nnls(inputs, outputs, maxiter=9999)[1] * 1.00001


def test_distributions(rng):
    for a, b in 10 ** rng.uniform(-1.5, 4, (200, 2)):
        for share in (0.025, 0.975):
            assert distributions.beta_quantile(a, b, share) == pytest.approx(stats.beta.ppf(share, a, b), rel=1e-7)
        ratio = rng.lognormal()
        # SciPy 1.11 is itself off by up to 1e-8.
        assert distributions.f_tail(ratio, a, b) == pytest.approx(stats.f.sf(ratio, a, b), abs=2e-8)
    for freedom in (0.5, 1, 2.5, 9, 100, 1e5, 1e9, np.inf):
        assert distributions.t_quantile(freedom, 0.975) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-6)


def test_a_matching_is_as_large_as_can_be(rng):
    for _ in range(300):
        edges = rng.random(rng.integers(1, 15, 2)) < rng.uniform(0.05, 0.4)
        matched = maximum_matching([np.flatnonzero(row).tolist() for row in edges])
        assert all(edges[pair] for pair in matched.items())
        largest = np.sum(sparse.csgraph.maximum_bipartite_matching(sparse.csr_array(edges)) >= 0)
        assert len(matched) == len(set(matched.values())) == largest


def test_single_linkage(rng):
    for points in rng.normal(size=(20, 30, 2)):
        ours, theirs = clustering.SingleLinkage.of(points), linkage(points, "single")
        np.testing.assert_allclose(np.sort(ours.gaps), theirs[:, 2])
        for count in (2, 3, 8):
            assert adjusted_rand_score(ours.labels(count), fcluster(theirs, count, "maxclust")) == 1


def test_k_means_and_its_silhouette(rng):
    points = (4 * rng.normal(size=(12, 1, 6)) + rng.normal(size=(12, 25, 6))).reshape(-1, 6)
    for count in (2, 12, 100):
        inertias = []
        for _ in range(3):
            centres = clustering.k_means(points, count, rng)
            inertias.append(cdist(points, centres, "sqeuclidean").min(axis=1).sum())
        assert min(inertias) < 1.05 * KMeans(count, n_init=3, random_state=0).fit(points).inertia_
        labels = clustering.nearest_centres(points, centres)
        assert clustering.silhouette(cdist(points, points), labels) == pytest.approx(silhouette_score(points, labels))


def test_principal_axes(rng):
    points = rng.normal(size=(40, 9)) * np.arange(9)
    theirs = PCA(3).fit(points)
    sizes, axes = clustering.principal_axes(points - theirs.mean_, 3)
    np.testing.assert_allclose(sizes, theirs.singular_values_)
    np.testing.assert_allclose(np.abs(axes @ theirs.components_.T), np.eye(3), atol=1e-9)


def test_nearest_neighbours(rng):
    points = rng.normal(size=(300, 8))
    np.testing.assert_array_equal(neighbours.nearest_neighbours(points, 5), KDTree(points).query(points, 5)[1])


def test_near_copies_find_each_other_among_too_many_points_to_compare(rng, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_COMPARED", 100)
    points = rng.normal(size=(400, 8))
    found = neighbours.nearest_neighbours(np.vstack([points, points + rng.normal(0, 0.01, points.shape)]), 2)
    assert np.mean(found[:400, 1] == np.arange(400, 800)) > 0.97
