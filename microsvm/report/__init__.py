"""Results as people read them: tables, terminal summaries, figures and the HTML report."""
