"""The vocabulary in which races are declared, and the code that measures and judges them."""
