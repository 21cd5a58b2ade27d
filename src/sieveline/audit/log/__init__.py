"""The log itself: its entries, their chain, and the file that holds them."""
