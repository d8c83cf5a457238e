"""A load's side in each generator process: it paces operations, and times them."""
