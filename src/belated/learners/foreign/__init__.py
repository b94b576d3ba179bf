"""Models from outside belated: River and scikit-learn classifiers, and learners of the public protocol."""
