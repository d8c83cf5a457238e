"""What a run leaves behind: the journal, the records folded from it, and the folder that holds them."""
