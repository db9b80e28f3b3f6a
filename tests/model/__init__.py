"""A brute-force model of tidegate's rules, and tests that hold the binary to it.

The model (spelling, logs, derived_sources, tables, needs, lookups, deciding, gate) keeps every record and
recomputes each answer from the start. It shares no code with the product.

TIDEGATE            the binary (default: build/tidegate)
TIDEGATE_SANITIZER  set if that has a sanitizer, and so needs more time
TIDEGATE_SEEDS      multiplies the number of seeds (default: 1)
TIDEGATE_SEED       runs this seed alone
"""
