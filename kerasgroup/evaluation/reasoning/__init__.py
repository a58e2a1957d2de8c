"""Abstract visual reasoning (van Steenkiste et al., 2019): puzzles, and a network for them."""
