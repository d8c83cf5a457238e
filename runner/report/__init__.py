"""Results as people read them: Markdown, HTML, JUnit, CSV and plots. What they mean is decided in `judging`."""
