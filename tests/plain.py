"""Slow, plain versions of the schedule and of ODaSC's stages, written from the definitions."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from belated.features.step import NEGATIVE, POSITIVE, SCORE, plain_turns


def turns(time, event_time, wait):
    """(item, role, time) for items in time order."""
    labels = [(event, item, POSITIVE) for item, event in enumerate(event_time) if not math.isnan(event)]
    labels += [(at + wait, item, NEGATIVE) for item, at in enumerate(time) if not event_time[item] <= at + wait]
    labels.sort()
    result = []
    for item, at in enumerate(time):
        while labels and labels[0][0] < at:
            due, labelled, role = labels.pop(0)
            result.append((labelled, role, due))
        result.append((item, SCORE, at))
    return result


def turns_of_roles(roles):
    return plain_turns((item, role, 0.0) for item, role in enumerate(roles))


def pad(X):
    return np.pad(np.asarray(X, float), [(0, 0), (0, -len(X[0]) % 4)], constant_values=np.nan)


def entropy(weights):
    return -sum(weight / sum(weights) * math.log2(weight / sum(weights)) for weight in weights if weight > 0)


class Tree:
    """A Hoeffding tree that keeps its rows and works everything out afresh."""

    def __init__(self, class_weight=(0.0, 0.0)):
        self.class_weight, self.rows, self.children = list(class_weight), ([], []), None
        self.bayes_right = self.majority_right = self.since_attempt = 0.0
        self.known = [None, None]

    def leaf(self, x):
        if not self.children:
            return self
        left, right = self.children
        goes_right = self.heavier_right if math.isnan(x[self.feature]) else x[self.feature] > self.threshold
        return (right if goes_right else left).leaf(x)

    def gaussians(self, label):
        """Weight, mean, variance, lowest and highest of each feature."""
        if self.known[label] is None:
            rows = np.array(self.rows[label])
            weight, x = rows[:, :1] * ~np.isnan(rows[:, 1:]), rows[:, 1:]
            total = weight.sum(axis=0)
            mean = np.nansum(weight * x, axis=0) / np.maximum(total, 1)
            variance = np.nansum(weight * (x - mean) ** 2, axis=0) / np.maximum(total - 1, 1)
            self.known[label] = np.c_[total, mean, variance, np.fmin.reduce(x), np.fmax.reduce(x)].tolist()
        return self.known[label]

    def majority(self):
        return self.class_weight[1] / sum(self.class_weight) if any(self.class_weight) else 0.5

    def bayes(self, x):
        if not all(self.rows):
            return self.majority()
        log_odds = math.log(self.class_weight[1] / self.class_weight[0])
        for value, *classes in zip(x, self.gaussians(0), self.gaussians(1), strict=True):
            floor = 1e-3 * (classes[0][2] + classes[1][2] + (classes[0][1] - classes[1][1]) ** 2)
            if classes[0][0] and classes[1][0] and floor and not math.isnan(value):
                for sign, (_, mean, variance, _, _) in zip((-1, 1), classes, strict=True):
                    log_odds -= sign * (math.log(variance + floor) + (value - mean) ** 2 / (variance + floor)) / 2
        return 1 / (1 + math.exp(min(-log_odds, 700)))

    def predict(self, x):
        leaf = self.leaf(x)
        return leaf.bayes(x) if leaf.bayes_right >= leaf.majority_right else leaf.majority()

    def learn(self, x, label, weight):
        leaf = self.leaf(x)
        leaf.bayes_right += weight * ((leaf.bayes(x) > 0.5) == label)
        leaf.majority_right += weight * ((leaf.majority() > 0.5) == label)
        leaf.class_weight[label] += weight
        leaf.rows[label].append([weight, *x])
        leaf.known[label] = None
        leaf.since_attempt += weight
        if leaf.since_attempt >= 200 and all(leaf.rows):
            leaf.attempt_split()
        leaf.since_attempt *= leaf.since_attempt < 200

    def attempt_split(self):
        pairs = list(zip(self.gaussians(0), self.gaussians(1), strict=True))
        seen = max(negative[0] + positive[0] for negative, positive in pairs)
        offers = [(*best_split(pair), feature) for feature, pair in enumerate(pairs)]
        (gain, threshold, left, right, feature), second = sorted(offers, key=lambda offer: -offer[0])[:2]
        bound = math.sqrt(math.log(1e7) / (2 * sum(self.class_weight)))
        if gain > 0 and ((gain - second[0]) / seen > bound or bound < 0.05):
            self.feature, self.threshold, self.heavier_right = feature, threshold, sum(right) > sum(left)
            self.children = Tree(left), Tree(right)

    def n_leaves(self):
        return sum(child.n_leaves() for child in self.children) if self.children else 1


def best_split(classes):
    weights = [each[0] for each in classes]
    best = (0.0, None, None, None)
    for threshold in np.linspace(min(each[3] for each in classes), max(each[4] for each in classes), 12)[1:-1]:
        left = [
            0
            if threshold < low
            else weight
            if threshold >= high
            else weight * NormalDist(mean, var**0.5).cdf(threshold)
            for weight, mean, var, low, high in classes
        ]
        right = [whole - part for whole, part in zip(weights, left, strict=True)]
        gain = sum(weights) * entropy(weights) - sum(left) * entropy(left) - sum(right) * entropy(right)
        if all(weights) and min(sum(left), sum(right)) > 0.01 * sum(weights) and gain > best[0]:
            best = (gain, threshold, left, right)
    return best


@dataclass(eq=False)
class Cluster:
    """DenStream's own summary: a weight, a linear sum and a sum of squares."""

    born: int
    updated: int
    weight: float = 0.0
    linear: np.ndarray | float = 0.0
    squares: float = 0.0
    counts: list = field(default_factory=lambda: [0, 0])

    def joined(self, point):
        fading = 2**-0.26
        return fading * self.weight + 1, fading * self.linear + point, fading * self.squares + point @ point

    def distance(self, point):
        return np.linalg.norm(point - self.linear / self.weight)


def radius(weight, linear, squares):
    return math.sqrt(max(squares / weight - (linear @ linear) / weight**2, 0))


class Confidence:
    """Equations 2 to 10 and 12, on points that are already scaled."""

    def __init__(self, delta, max_clusters):
        self.delta, self.max_clusters, self.clusters, self.labels = delta, max_clusters, [], []

    def potential(self):
        return [cluster for cluster in self.clusters if cluster.weight > 0.78 * 1.57]

    def class_1(self, point, label):
        in_stream = np.mean(self.labels) if self.labels else 0.0
        clusters = self.potential()
        beyond = [max(0, c.distance(point) - radius(c.weight, c.linear, c.squares)) for c in clusters]
        weights = np.exp(-10 * np.array(beyond)) * np.tanh([c.weight / 10 for c in clusters])
        if weights.sum() < 1e-5:
            return 1.0 if label else in_stream
        near = weights >= weights.mean() - weights.std() - 1e-7 * weights.mean()
        votes = []
        for side, overall in enumerate((1 - in_stream, in_stream)):
            shares = [cluster.counts[side] / sum(cluster.counts) for cluster in clusters]
            rep = np.array([p and p * (1 + (p - overall) / (2 * (p + overall))) for p in shares])
            votes.append((rep * weights)[near].sum() / rep.sum() if rep.any() else 0.0)
        return votes[1] / sum(votes)

    def batch(self, points, labels):
        alpha = [self.class_1(point, label) for point, label in zip(points, labels, strict=True)]
        if events := [each for each, label in zip(alpha, labels, strict=True) if label]:
            bounds = [np.mean(events) - k * np.std(events) for k in (1, 2, 3)]
            benchmark = min(next((bound for bound in bounds if bound <= min(events) + 1e-7), 1), min(events))
            alpha = [a if a < benchmark else min(1, a / min(events)) if min(events) else 1 for a in alpha]
        alpha = [each if label else 1 - each for each, label in zip(alpha, labels, strict=True)]
        for point, label, confidence in zip(points, labels, alpha, strict=True):
            cluster = self.place(point)
            cluster.counts[label] += 1
            cluster.counts[1] += label == 0 and confidence < 1 - self.delta
            self.labels.append(label)
            if len(self.labels) % 7 == 0:
                self.prune(len(self.labels) - 1)
        return alpha

    def place(self, point):
        now, potential = len(self.labels), self.potential()
        for group in (potential, [cluster for cluster in self.clusters if cluster not in potential]):
            cluster = min(group, key=lambda each: each.distance(point), default=None)
            if cluster and radius(*cluster.joined(point)) <= 1.47:
                break
        else:
            if len(self.clusters) == self.max_clusters:
                self.clusters.remove(min(self.clusters, key=lambda each: each.updated))
            self.clusters.append(cluster := Cluster(now, now))
        cluster.weight, cluster.linear, cluster.squares = cluster.joined(point)
        cluster.updated = now
        return cluster

    def prune(self, now):
        def limit(cluster):
            return (2 ** (-0.26 * (now - cluster.born + 7)) - 1) / (2 ** (-0.26 * 7) - 1)

        potential = self.potential()
        self.clusters = [each for each in self.clusters if each in potential or each.weight >= limit(each)]
