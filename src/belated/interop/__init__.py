"""belated inside other libraries."""
