"""Write the manual's example files into the current folder. All their data is made up."""

import csv

import numpy as np

import belated

DAY = 86_400
# `belated.generate` starts with 2020, in Unix seconds. The examples are moved five years on.
START = 1_577_836_800
SHIFT = 1_827 * DAY


def write(path, columns, rows=slice(None)):
    """Save the chosen rows of some named columns as a CSV file."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(column[rows] for column in columns.values()), strict=True))


def dates(seconds, unit="m", until=np.inf):
    """Generated times as text. One that is missing, or later than `until`, is left empty."""
    is_known = seconds <= until
    moments = np.where(is_known, seconds + SHIFT, 0).astype("datetime64[s]")
    written = np.strings.replace(np.datetime_as_string(moments, unit), "T", " ")
    return np.where(is_known, written, "")


def ids(prefix, count):
    return np.array([f"{prefix}-{number}" for number in range(1, count + 1)])


def write_payments(count=30_000):
    """A history of payments and their chargebacks, the next day's files, and two flawed exports."""
    random = np.random.default_rng(0)
    X, time, event_time = belated.generate(count, event_rate=0.03, median_delay="20d", gap="30min")
    # Today's rule sees two of the four causes of a chargeback, and some noise.
    rule = 2 * np.log(X[:, 0]) + X[:, 1] + random.normal(size=count)
    next_day = time[-1] // DAY * DAY - DAY
    payments = {
        "id": ids("tx", count),
        "time": dates(time),
        "event_time": dates(event_time, until=next_day),
        "amount": (60 * X[:, 0]).round(2),
        "account_days": (200 * np.exp(-X[:, 1])).astype(int),
        "country": np.array(["NL", "DE", "FR", "ES", "US"])[np.digitize(X[:, 2], [-0.7, 0, 0.7, 1.4])],
        "attempts": np.ceil(X[:, 3]).astype(int),
        "rule_score": np.clip(50 + 10 * rule, 0, 100).astype(int),
    }
    is_past = time < next_day
    write("payments.csv", payments, is_past)

    new_payments = {name: column for name, column in payments.items() if name != "event_time"}
    write("new-payments.csv", new_payments, ~is_past & (time < next_day + DAY))
    is_news = (event_time > next_day) & (event_time <= next_day + DAY)
    write("new-chargebacks.csv", {"id": payments["id"], "event_time": dates(event_time)}, is_news)

    fee = np.where(event_time <= next_day, 15, 0)
    write("leaky.csv", payments | {"dispute_fee": fee}, is_past)
    is_declined = payments["rule_score"] > 65
    write("with-declined.csv", payments | {"event_time": np.where(is_declined, "", payments["event_time"])}, is_past)


def write_loans(count=12_000):
    """A book of loans, which takes on riskier borrowers in its last nine months."""
    random = np.random.default_rng(0)
    time = START + DAY * np.sort(random.integers(-1_096, 638, count))
    end = time[-1]
    loosening = np.clip(1 - (end - time) / (270 * DAY), 0, 1)
    debt_ratio = np.clip(random.normal(0.3 + 0.08 * loosening, 0.1), 0.01, None)
    channel = random.choice(["branch", "broker", "online"], count)
    log_odds = -2.9 + 9 * (debt_ratio - 0.3) + 0.6 * (channel == "broker")
    will_default = random.logistic(size=count) < log_odds
    days = np.where(will_default, random.gamma(4, 45, count), random.uniform(200, 1_100, count))
    event_time = time + np.ceil(days) * DAY
    loans = {
        "id": ids("loan", count),
        "time": dates(time, "D"),
        "event_time": dates(event_time, "D", until=end),
        "outcome": np.where(event_time > end, "current", np.where(will_default, "default", "repaid")),
        "principal": random.integers(10, 200, count) * 100,
        "debt_ratio": debt_ratio.round(2),
        "channel": channel,
    }
    write("loans.csv", loans)


def write_orders(count=8_000):
    """Orders, a file of how each has ended so far, and a few findings of fraud that were overturned."""
    X, time, event_time = belated.generate(count, event_rate=0.15)
    orders = {
        "id": ids("order", count),
        "time": dates(time),
        "amount": (60 * X[:, 0]).round(2),
        "discount": np.clip(20 + 8 * X[:, 1], 0, None).astype(int),
        "distance": (100 * np.exp(X[:, 2])).astype(int),
    }
    write("orders.csv", orders)

    has_event = ~np.isnan(event_time)
    end_time = np.where(has_event, event_time, time + 40 * DAY)
    outcome = np.where(has_event, np.where(X[:, 2] > 0.5, "fraud", "returned"), "kept")
    has_ended = end_time <= time[-1]
    write("outcomes.csv", {"id": orders["id"], "event_time": dates(end_time), "outcome": outcome}, has_ended)
    write("overturned.csv", {"id": orders["id"][has_ended & (outcome == "fraud")][:3]})


def write_patients(count=640, n_new=40):
    """Patients with a known diagnosis, and new ones without."""
    X, _, event_time = belated.generate(count, event_rate=0.12, signal="nonlinear")
    patients = {
        "id": ids("p", count),
        "glucose": (3 + 2.5 * X[:, 0]).round(1),
        "age": np.clip(55 + 12 * X[:, 1], 18, None).astype(int),
        "sodium": (140 + 4 * X[:, 2]).astype(int),
        "smoker": np.where(X[:, 3] > 1.5, "yes", "no"),
        "pulse": (72 + 9 * X[:, 4]).astype(int),
        "clinic": np.where(X[:, 5] > 0, "north", "south"),
    }
    write("patients.csv", patients | {"outcome": np.where(np.isnan(event_time), "well", "ill")}, slice(-n_new))
    write("new-patients.csv", patients, slice(-n_new, None))


if __name__ == "__main__":
    write_payments()
    write_loans()
    write_orders()
    write_patients()
