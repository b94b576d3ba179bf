"""The stream models, and the compiled stages that they are made of."""
