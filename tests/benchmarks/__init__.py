"""The benchmarks that only developers need. docs/performance.md says how to run them."""
