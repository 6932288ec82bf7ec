def as_text(text: str) -> str:
    """For a CSV cell. A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
