"""Which rows make a pair, and streams of batches of them."""
