"""What a report says, as tables that every format can draw."""
