"""The HTML page that opens with a verdict. See docs/reference/reports.md."""
