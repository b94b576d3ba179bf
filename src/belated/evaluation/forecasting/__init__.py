"""Forecasts of the events still to come among open items, with their backtest and intervals."""
