"""The sharp member of Hindsight: boosted hazards, for streams with many events."""
