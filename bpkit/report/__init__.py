"""What a run found: metrics, predictions, the summary, explanations, figures and the HTML page."""
