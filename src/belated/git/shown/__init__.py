"""What is shown: text, Markdown, annotations and pages."""
