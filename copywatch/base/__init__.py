"""What every layer shares: errors, redaction and a pass's result."""
