"""Results as files, terminal tables and plots."""
