"""PSOSampler beside other Optuna samplers: `python -m scripts.benchmarks.sampler --help`."""
