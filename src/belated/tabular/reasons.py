"""Which columns move a score: for one row, and over a table. Both are measured by scoring altered rows."""

import numpy as np

from belated.tabular.scorer import Scorer

# The name of what the columns past the most important add together.
OTHERS_NAME = "(other columns)"
# A row's reasons cost two predictions for each column, so only so many are told apart.
MOST_REASONS = 30
# Importances rest on about so many predictions, and on at least and at most so many rows.
_PREDICTIONS = 12_000
_FEWEST_ROWS = 16
_MOST_ROWS = 1_000
# Altered rows are scored about so many at a time.
_BLOCK = 4_096


def find_importances(scorer: Scorer, is_positive: np.ndarray, n_columns: int) -> np.ndarray:
    """For each raw column, how far the log-odds move on average when it takes another row's value."""
    random = np.random.default_rng(0)
    sources = scorer.encoder.sources()
    used = list(dict.fromkeys(sources.tolist()))
    half = np.clip(_PREDICTIONS // len(used), _FEWEST_ROWS, _MOST_ROWS) // 2
    classes = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)

    def draw_rows() -> np.ndarray:
        return scorer.rows[np.concatenate([random.choice(rows, half) for rows in classes])]

    # Any change takes a training row away from its own memory, so each row here is a cross of two of one class.
    rows = draw_rows()
    mates = draw_rows()
    for column in used:
        cells = np.ix_(random.random(len(rows)) < 0.5, sources == column)
        rows[cells] = mates[cells]
    donors = random.permutation(draw_rows())
    log_odds = scorer.log_odds_of_encoded(rows)
    importances = np.zeros(n_columns)
    for columns in np.array_split(used, -(-len(used) * len(rows) // _BLOCK)):
        is_replaced = sources == columns[:, None]
        altered = np.where(is_replaced[:, None], donors, rows).reshape(-1, len(sources))
        shifts = scorer.log_odds_of_encoded(altered).reshape(len(columns), -1) - log_odds
        importances[columns] = abs(shifts).mean(axis=1)
    return importances


def find_effects(scorer: Scorer, values: np.ndarray, columns: list[int]) -> np.ndarray:
    """What each of some raw columns adds to each row's log-odds, and in a last column what all the others do.

    The columns of the typical row take the row's values one by one, and each is credited with the change. That is
    done in one order and in its reverse. The mean is the Shapley value, if columns interact no more than in pairs.
    """
    sources = scorer.encoder.sources()
    turn_of_column = {column: turn for turn, column in enumerate(columns)}
    turns = np.array([turn_of_column.get(source, len(columns)) for source in sources.tolist()])
    n_turns = turns.max() + 1
    has_changed = turns < np.arange(n_turns + 1)[:, None]
    # The reverse order starts and ends with the same rows.
    takes_own = np.concatenate([has_changed, ~has_changed[1:-1]])
    typical = np.median(scorer.rows, axis=0)
    effects = np.zeros((len(values), len(columns) + 1))
    length = max(_BLOCK // len(takes_own), 1)
    for start in range(0, len(values), length):
        rows = scorer.encoder.transform(values[start : start + length])
        altered = np.where(takes_own, rows[:, None], typical).reshape(-1, len(sources))
        log_odds = scorer.log_odds_of_encoded(altered).reshape(len(rows), -1)
        forwards = log_odds[:, : n_turns + 1]
        backwards = np.column_stack([forwards[:, -1], log_odds[:, n_turns + 1 :], forwards[:, 0]])
        effects[start : start + length, :n_turns] = (np.diff(forwards) - np.diff(backwards)) / 2
    return effects


def find_reasons(
    scorer: Scorer, is_positive: np.ndarray, names: tuple[str, ...], values: np.ndarray
) -> dict[str, np.ndarray]:
    """The effects by the columns' names. In a wide table, those of the less important come as one."""
    columns = list(dict.fromkeys(scorer.encoder.sources().tolist()))
    if len(columns) <= MOST_REASONS:
        effects = dict(zip(columns, find_effects(scorer, values, columns).T, strict=False))
        return {name: effects.get(column, np.zeros(len(values))) for column, name in enumerate(names)}
    importances = find_importances(scorer, is_positive, len(names))
    columns = sorted(columns, key=lambda column: -importances[column])[:MOST_REASONS]
    told_apart = [*(names[column] for column in columns), OTHERS_NAME]
    return dict(zip(told_apart, find_effects(scorer, values, columns).T, strict=True))
