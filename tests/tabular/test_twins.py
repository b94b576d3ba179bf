import numpy as np

from belated.tabular.twins import as_records, find_copies, join_groups


def test_groups_join_through_any_chain():
    assert join_groups(np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 1, 2, 3, 3])).tolist() == [0, 0, 0, 0, 1, 1]


def test_copies_merge_by_class_and_stay_in_one_group():
    X = np.random.default_rng(0).normal(size=(30, 3))[[*range(30), 0, 0, 1, 2, 3]]
    classes = np.array([0, 1, 1, 1, *[0] * 26, 0, 1, 1, 1, 1])
    records = as_records(X, classes, np.ones(35), None)
    assert records.rows.tolist() == [*range(30), 31]
    assert records.weights[[0, 1, 4, 30]].tolist() == [2, 2, 1, 1]
    assert records.groups[30] == records.groups[0]


def test_twins_do_not_chain_the_users_groups_into_one():
    X = np.random.default_rng(0).normal(size=(41, 3))[(np.arange(80) + 1) // 2]
    groups = np.arange(80) // 2
    classes = (X[:, 0] > 0).astype(int)
    assert as_records(X, classes, np.ones(80), groups).groups.tolist() == groups.tolist()


def test_a_coarse_table_pasted_twice_has_one_copy_of_each_row():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(201, 3)).astype(float)
    classes = random.integers(2, size=201)
    assert find_copies(X, classes).tolist() == list(range(201))
    assert find_copies(np.tile(X, (2, 1)), np.tile(classes, 2)).tolist() == 2 * list(range(201))
