from support.replay import seeded, use_isolation  # noqa: F401
