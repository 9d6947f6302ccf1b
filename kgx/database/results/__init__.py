"""Writing results back, recording their runs, and dropping them."""
