"""The stated limits on input. Each is far above real use."""

MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 1_000
MAX_MESSAGE_BYTES = 16 * 2**20
MAX_RECORDS = 250_000
"""The most records in one message."""
MAX_NESTING = 100

RAW_TEXT_KEPT = 1_000
"""Characters of an unreadable row that its reject keeps."""
