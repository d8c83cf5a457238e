"""Results as people read them: medians, comparisons, Markdown, HTML, JUnit, CSV and plots."""
