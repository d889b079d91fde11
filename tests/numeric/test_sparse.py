import numpy as np
import pytest

from hsym.numeric.sparse import Factor, Pattern

GRID = np.indices((30, 25)).reshape(2, -1)
LINKS = {
    "independent": (7, [], []),
    "pairs": (20, range(10), range(10, 20)),
    "chain": (100, range(99), range(1, 100)),
    "nested": (24, np.arange(20) // 5, range(4, 24)),
    "crossed, with a dense corner": (55, GRID[0], 30 + GRID[1]),
    "at random": (90, *np.random.default_rng(0).integers(90, size=(2, 220))),
}


@pytest.mark.parametrize("name", LINKS)
def test_the_factor_agrees_with_dense_algebra(name):
    size, *ends = LINKS[name]
    rows, columns = (np.array(end, dtype=np.int64) for end in ends)
    generator, matrix = np.random.default_rng(1), np.zeros((size, size))
    matrix[rows, columns] = generator.normal(size=len(rows))
    matrix += matrix.T
    np.fill_diagonal(matrix, abs(matrix).sum(axis=0) + 0.1)
    pattern, vector = Pattern(size, rows, columns), generator.normal(size=size)
    factor = Factor(pattern, matrix[pattern.rows, pattern.columns])
    assert factor.definite.all()
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert factor.solve(vector) == pytest.approx(np.linalg.solve(matrix, vector))
    assert factor.inverse == pytest.approx(np.linalg.inv(matrix)[pattern.rows, pattern.columns], abs=1e-12)


def test_groups_are_the_connected_parts():
    groups = Pattern(6, np.array([0, 4, 1]), np.array([4, 5, 3])).groups
    assert groups[0] == groups[4] == groups[5] != groups[1] == groups[3] != groups[2] != groups[0]


def test_a_saddle_is_marked_and_the_step_still_climbs():
    factor = Factor(Pattern(2, np.array([0]), np.array([1])), np.array([1.0, 1.0, 2.0]))
    assert not factor.definite.all()
    assert all(slope @ factor.solve(slope) > 0 for slope in np.array([[1.0, -1.0], [1.0, 1.0]]))
