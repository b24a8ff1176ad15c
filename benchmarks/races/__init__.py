"""The races that benchmarks/speed.py runs, and the peers that bpkit runs against."""
