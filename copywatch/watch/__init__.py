"""One pass: read, judge, record, notify. The CLI and the triggers both call these."""
